import type { Random } from '../proof/random.ts';

/** Each is a list of spellings, and then of what can be worked out of it. */
const KEYS = [
  [
    ['region', 'REGION', '"region"'],
    ['upper(region)', "region = 'east'"],
  ],
  [['status'], ["coalesce(status, '?')", 'status.length()']],
  [['customer'], ['customer % 3']],
  [['qty + 1', '1 + qty'], ['(qty + 1) // 4']],
  [
    ["date_trunc('day', ts)", "DATETRUNC('DAY', ts)"],
    ["date_trunc('month', ts)", 'CAST(ts AS DATE)', 'year(ts)', "date_trunc('week', ts)"],
  ],
  [
    ['ts::DATE', 'CAST(ts AS date)'],
    ['extract(month FROM ts)', "date_trunc('day', ts)", 'dayofweek(ts)'],
  ],
  [['time_bucket(INTERVAL 36 HOUR, ts)'], []],
  [["CASE WHEN amount > 500 THEN 'large' ELSE 'small' END"], []],
];
const FILTERS = [
  ["status <> 'new'", "'new' != status"],
  ['amount > 100', '100 < amount'],
  ['qty BETWEEN 0 AND 7', 'qty <= 7 AND qty >= 0'],
  ["region IN ('east', 'a/b')", "region IN ('a/b', 'east')"],
  ['(note IS NULL OR qty > 3)', '(3 < qty OR note IS NULL)'],
];
const MEASURES = [
  ['count(*)', 'COUNT(1)'],
  ['count(note)'],
  ['sum(qty)', 'avg(qty)', 'count(qty)'],
  ['avg(amount)', 'sum(amount)', 'MEAN(amount)'],
  ['sum(amount * qty)', 'sum(qty * amount)'],
  ['sum(weight)', 'avg(weight)'],
  ['min(amount)'],
  ['max(qty)'],
  ['max(weight)'],
  ['min(ts)'],
  ['max(note)'],
  ["sum(qty) FILTER (status = 'paid')"],
  ['count(*) FILTER (qty > 4)'],
  ['max(amount) - min(amount)'],
];
const UNROLLED = ['count(DISTINCT customer)', 'median(qty)', 'bool_or(qty > 8)'];

export interface Report {
  sql: string;
  keys: typeof KEYS;
  filters: string[][];
  measures: string[][];
}

export interface Step {
  sql: string;
  key: string[];
  isFull?: boolean;
}

const some = <T>(random: Random, items: T[], least: number, most: number): T[] =>
  random.shuffled(items).slice(0, random.between(least, most));
const where = (filters: string[]) => (filters.length > 0 ? ` WHERE ${filters.join(' AND ')}` : '');
const named = (items: string[], prefix: string) => items.map((item, i) => `${item} AS ${prefix}${i}`);

export function randomReport(random: Random, from = 'orders'): Report {
  const [keys, filters] = [some(random, KEYS, random.chance(0.15) ? 0 : 1, 3), some(random, FILTERS, 0, 2)];
  const measures = some(random, MEASURES, 2, 6);
  const other = random.chance(0.2) ? [random.pick(UNROLLED)] : [];
  const list = [
    ...named(
      keys.map(([[key]]) => key),
      'k',
    ),
    ...named([...measures.map(([first]) => first), ...other], 'm'),
  ];
  const having = random.chance(0.25) ? ' HAVING count(*) > 2' : '';
  const sql = `SELECT ${list.join(', ')} FROM ${from}${where(filters.map(([first]) => first))} GROUP BY ALL${having}`;
  return { sql, keys, filters, measures };
}

/** A query that the report's projection must answer, or with `isBeyond` one that it cannot. */
export function randomQuestion(
  random: Random,
  report: Report,
  isBeyond = false,
): { sql: string; isOrdered: boolean } {
  const keys = some(random, report.keys, 0, 3).map(([own, coarser]) => random.pick([...own, ...coarser]));
  const filters = report.filters.map((spellings) => random.pick(spellings));
  for (const [own, coarser] of some(random, report.keys, 0, 1)) {
    const key = random.pick([...own, ...coarser]);
    filters.push(random.pick([`(${key}) IS NOT NULL`, `hash(${key}) % 3 <> 1`]));
  }
  const measures = some(random, report.measures, 1, 4).map((spellings) => random.pick(spellings));
  if (isBeyond) {
    const spoil = [() => keys.push('note'), () => filters.push('id > 50'), () => measures.push('sum(id)')];
    random.pick(report.filters.length > 0 ? [...spoil, () => filters.shift()] : spoil)();
  }
  // An alias can be that of a column.
  const aliases = [
    ...keys.map((_, i) => `g${i}`),
    ...measures.map((_, i) => (i === 0 ? random.pick(['credit', 'total', 'weight']) : `x${i}`)),
  ];
  const list = [...keys, ...measures].map((item, i) => `${item} AS ${aliases[i]}`);
  const by = random.pick([keys, keys.map((_, i) => i + 1), aliases.slice(0, keys.length), ['ALL']]);
  const having = random.chance(0.3)
    ? ` HAVING ${random.pick(['count(*) > 3', `${aliases[keys.length]} IS NOT NULL`])}`
    : '';
  const isOrdered = keys.length > 0 && random.chance(0.5);
  const order = [
    ...(random.chance(0.5) ? ['count(*) DESC'] : []),
    ...keys.map((key, i) => `${random.pick([key, i + 1, `g${i}`])} ${random.pick(['', 'DESC NULLS FIRST'])}`),
  ];
  const tail = isOrdered
    ? ` ORDER BY ${order.join(', ')}${random.pick(['', ' LIMIT 5', ' LIMIT 4 OFFSET 2'])}`
    : '';
  const from = random.pick(['orders', 'Orders o']);
  const sql = `SELECT ${list.join(', ')} FROM ${from}${where(random.shuffled(filters))}${keys.length > 0 ? ` GROUP BY ${by.join(', ')}` : ''}${having}${tail}`;
  return { sql, isOrdered };
}

const DEDUPLICATED =
  '(FROM orders QUALIFY row_number() OVER (PARTITION BY note, region ORDER BY ts DESC, id) = 1)';

/** Each kind of step, with random filters and measures. */
export const STEPS: Record<string, (random: Random) => Step> = {
  cleaning: (random) => ({
    sql: `SELECT * EXCLUDE (note), upper(note) AS note, [qty, customer] AS pair FROM orders WHERE ${random.pick(FILTERS)[0]};`,
    key: ['id'],
  }),
  deduplication: (random) => ({
    sql: random.pick([
      'SELECT customer, id, amount FROM orders QUALIFY row_number() OVER (PARTITION BY customer ORDER BY ts DESC, id) = 1',
      'SELECT DISTINCT ON (customer) customer, id, amount FROM orders ORDER BY customer, qty, id',
      'WITH ranked AS (SELECT *, row_number() OVER (PARTITION BY customer ORDER BY amount, id) AS place FROM orders) SELECT customer, id, note FROM ranked WHERE place = 1',
      'SELECT customer, arg_max(note, id) AS note FROM orders GROUP BY 1',
    ]),
    key: ['customer'],
  }),
  'an inner join': (random) => ({
    sql: `SELECT o.id, amount, tier, c.city FROM ${random.pick(['orders o JOIN customers c ON c.id = customer WHERE', 'customers c, orders o WHERE c.id = customer AND'])} ${random.pick(FILTERS)[0]}`,
    key: ['id'],
  }),
  'an outer join': (random) => ({
    sql: random.pick([
      "SELECT o.id, qty, tier FROM orders o LEFT JOIN customers c ON c.id = customer AND city <> 'Lima'",
      'SELECT orders.id, qty, tier FROM customers RIGHT JOIN orders ON customers.id = customer',
      'SELECT id, qty, tier FROM orders LEFT JOIN (SELECT id AS customer, tier FROM customers) USING (customer) WHERE tier IS NULL',
    ]),
    key: ['id'],
  }),
  'a semi or anti join': (random) => ({
    sql: `SELECT * FROM customers c ${random.pick(['SEMI', 'ANTI'])} JOIN orders o ON o.customer = c.id AND qty = 9 AND amount > 500`,
    key: ['id'],
  }),
  'a self-join': () => ({
    sql: 'SELECT a.id AS a, b.id AS b, a.qty - b.qty AS gap FROM orders a JOIN orders b ON a.note = b.note AND a.customer = b.customer',
    key: ['a', 'b'],
  }),
  'an aggregate': (random) => aggregate(random, 'orders'),
  'an aggregate of a join': (random) =>
    aggregate(
      random,
      `orders ${random.pick(['', 'LEFT'])} JOIN (SELECT id AS customer FROM customers WHERE credit > 2) USING (customer)`,
    ),
  'an aggregate of deduplicated rows': (random) => aggregate(random, DEDUPLICATED),
  'a join of aggregates': () => ({
    sql: `WITH spent AS (SELECT customer, sum(amount) AS total, min(qty) AS least FROM orders GROUP BY customer HAVING count(*) > 12)
      SELECT id, city, total, least FROM customers LEFT JOIN spent ON id = customer`,
    key: ['id'],
  }),
  'the top groups': () => ({
    sql: 'SELECT note, sum(qty) AS n, rank() OVER (ORDER BY sum(qty) DESC) AS place FROM orders GROUP BY note ORDER BY n DESC, note LIMIT 6',
    key: ['note'],
  }),
  'a running total': () => ({
    sql: 'SELECT id, sum(qty) OVER w AS total, lag(note) OVER w AS earlier FROM orders WINDOW w AS (PARTITION BY customer, region ORDER BY id)',
    key: ['id'],
  }),
  'a union': (random) => ({
    sql: random.pick([
      'SELECT id, note AS label FROM orders WHERE qty > 5 UNION ALL SELECT -1 - id, city FROM customers',
      'SELECT customer AS id, 1 AS label FROM orders WHERE qty = 9 AND amount > 600 UNION SELECT id, 1 FROM customers WHERE credit > 4',
    ]),
    key: ['id'],
  }),
  'what is not incremental': (random) => ({
    sql: random.pick([
      'SELECT id, qty FROM orders WHERE amount > (SELECT avg(amount) FROM orders)',
      'SELECT id, qty FROM orders ORDER BY amount DESC, id LIMIT 20 -- the largest',
      'SELECT id, count(qty) AS n FROM (FROM orders FULL JOIN customers USING (id)) GROUP BY id',
      'SELECT id, rank() OVER (ORDER BY amount) AS place FROM orders',
    ]),
    key: ['id'],
    isFull: true,
  }),
};

function aggregate(random: Random, from: string): Step {
  const { sql, keys } = randomReport(random, from);
  return {
    sql: sql.replace('SELECT ', "SELECT 'all' AS one, "),
    key: keys.length > 0 ? keys.map((_, i) => `k${i}`) : ['one'],
  };
}
