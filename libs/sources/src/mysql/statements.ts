export interface TableName {
  database: string;
  table: string;
}

/** What a statement of the log does to the rows of one table. */
export type StatementEffect =
  | { kind: 'none' }
  /** The statement adds columns without values, or drops columns. `dropped` has their names in lower case. */
  | { kind: 'columns'; dropped: string[] }
  /** The statement writes to another table, which may be a view of the source table or have a trigger. */
  | { kind: 'indirect' }
  /**
   * The statement may change any row. `verb` is its first word, and `freed` are the lower-case names of the
   * columns that it drops or renames.
   */
  | { kind: 'rows'; verb: string; freed: string[] };

interface Token {
  /** The token's text in upper case. Empty for a quoted name or a string. */
  word: string;
  /** The identifier in lower case. Undefined for a string or punctuation. */
  name?: string;
}

/** The server runs what is inside a comment that begins with `!`. */
const TOKEN =
  /\/\*M?!\d*|\*\/|\/\*.*?\*\/|(?:--\s|#)[^\n]*|('(?:[^'\\]|\\.|'')*')|`((?:[^`]|``)*)`|"((?:[^"]|"")*)"|([\w$\u0080-\uffff]+)|(\S)/gs;
const HARMLESS =
  /^(ANALYZE|OPTIMIZE|FLUSH|GRANT|REVOKE|SET (PASSWORD|DEFAULT)|DROP TEMPORARY|CREATE (OR REPLACE )?TEMPORARY|(CREATE|ALTER|DROP) (OR REPLACE )?(UNIQUE|FULLTEXT|SPATIAL|INDEX|VIEW|ALGORITHM|DEFINER|TRIGGER|PROCEDURE|FUNCTION|EVENT|USER|ROLE))\b/;
const HARMLESS_CLAUSE =
  /^((ADD|DROP|RENAME|ALTER) (INDEX|KEY|UNIQUE|FULLTEXT|SPATIAL|FOREIGN|CHECK|CONSTRAINT)|ALGORITHM|LOCK|COMMENT|AUTO_INCREMENT|(ENABLE|DISABLE) KEYS)\b/;
/** With one of these words, a clause that looks harmless can change the values of rows, or remove rows. */
const CHANGES_ROWS = /\b(PARTITION|PRIMARY|SYSTEM|ENGINE)\b/;
const GIVES_VALUES = /\b(DEFAULT(?! NULL)|NOT NULL|AS|AUTO_INCREMENT|SERIAL|KEY)\b/;
const WRITES = /^(INSERT|UPDATE|DELETE|REPLACE|WITH|SELECT|DO)\b/;
/**
 * Matches a change of cascading foreign keys. The log lacks cascaded changes, and the catalog has only the
 * current foreign keys.
 */
const CHANGES_CASCADES = /\b(DROP (FOREIGN|CONSTRAINT)|ON (DELETE|UPDATE) (CASCADE|SET))\b/;

/**
 * Classifies a statement's effect on the source table. A statement that names the table is assumed to change
 * its rows, unless it is known not to. `schema` is the statement's default database, and `parents` are the
 * tables whose changes cascade into the source table.
 */
export function effectOf(
  sql: string,
  schema: string,
  ours: TableName,
  parents: TableName[] = [],
): StatementEffect {
  const tokens = tokensOf(sql);
  const words = wordsOf(tokens);
  const rows: StatementEffect = { kind: 'rows', verb: tokens[0]?.word ?? '', freed: [] };
  const database = ours.database.toLowerCase();
  const namesDatabase = tokens.some(({ name }) => name === database);
  if (/^(DROP|CREATE OR REPLACE) (DATABASE|SCHEMA)\b/.test(words))
    return namesDatabase ? rows : { kind: 'none' };
  if (HARMLESS.test(words)) return { kind: 'none' };
  const isAt = (at: number, table = ours): boolean =>
    tokens[at]?.name === table.table.toLowerCase() &&
    tokens[at + 1]?.word !== '.' &&
    (tokens[at - 1]?.word === '.' ? tokens[at - 2]?.name : schema.toLowerCase()) ===
      table.database.toLowerCase();
  const namesOurs = tokens.some((_, at) => isAt(at));

  const [lead] = /^(CREATE (OR REPLACE )?|ALTER (ONLINE )?)TABLE (IF (NOT )?EXISTS )?/.exec(words) ?? [];
  if (!lead && namesOurs) return rows;
  if (!lead) return { kind: WRITES.test(words) && !isOfSystem(tokens, schema) ? 'indirect' : 'none' };
  const first = lead.split(' ').length - 1;
  const subject = tokens[first + 1]?.word === '.' ? first + 2 : first;
  const changesCascades = lead.startsWith('ALTER') && CHANGES_CASCADES.test(words);
  if (!isAt(subject)) {
    const movesOurs = namesOurs && /\b(RENAME|EXCHANGE|CONVERT)\b/.test(words);
    return movesOurs || (changesCascades && parents.some((each) => isAt(subject, each)))
      ? rows
      : { kind: 'none' };
  }
  if (lead.startsWith('CREATE')) return lead.includes('IF NOT') ? { kind: 'none' } : rows;
  const clauses = clausesOf(tokens.slice(subject + 1));
  return (
    (changesCascades ? undefined : effectOfClauses(clauses)) ?? { ...rows, freed: clauses.flatMap(freedBy) }
  );
}

/** Returns the labels of a type such as `enum('a','b')`, as the catalog writes it. */
export function labelsIn(type: string): string[] {
  const escapes: Record<string, string> = { 0: '\0', n: '\n', r: '\r' };
  return [...type.matchAll(/'((?:[^'\\]|\\.|'')*)'/gs)].map(([, label]) =>
    label!.replace(/''|\\(.)/gs, (_, letter: string = "'") => escapes[letter] ?? letter),
  );
}

/**
 * Whether the statement touches only the `mysql` schema. Its tables can have no trigger, and hosted servers
 * log their heartbeat writes there as statements.
 */
function isOfSystem(tokens: Token[], schema: string): boolean {
  const qualifiers = tokens.filter((_, at) => tokens[at + 1]?.word === '.').map(({ name }) => name);
  return (qualifiers.length > 0 ? qualifiers : [schema]).every((name) => name === 'mysql');
}

function effectOfClauses(clauses: Token[][]): StatementEffect | undefined {
  const dropped: string[] = [];
  let changesColumns = false;
  for (const clause of clauses) {
    const words = wordsOf(clause);
    if (CHANGES_ROWS.test(words)) return undefined;
    if (HARMLESS_CLAUSE.test(words)) continue;
    if (words.startsWith('DROP ')) dropped.push(...freedBy(clause));
    else if (!words.startsWith('ADD ') || GIVES_VALUES.test(words)) return undefined;
    changesColumns = true;
  }
  return changesColumns ? { kind: 'columns', dropped } : { kind: 'none' };
}

function freedBy(clause: Token[]): string[] {
  const [lead] = /^(DROP|CHANGE|RENAME) (COLUMN )?(IF EXISTS )?/.exec(wordsOf(clause)) ?? [];
  const [old, next] = lead ? clause.slice(lead.split(' ').length - 1) : [];
  return old?.name === undefined || old.name === next?.name ? [] : [old.name];
}

function clausesOf(tokens: Token[]): Token[][] {
  const clauses: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    depth += Number(token.word === '(') - Number(token.word === ')');
    if (token.word === ',' && depth === 0) clauses.push([]);
    else clauses.at(-1)!.push(token);
  }
  return clauses;
}

function tokensOf(sql: string): Token[] {
  return [...sql.matchAll(TOKEN)].flatMap(([, string, ticked, quoted, bare, sign]): Token[] => {
    if (bare !== undefined) return [{ word: bare.toUpperCase(), name: bare.toLowerCase() }];
    const name = ticked?.replaceAll('``', '`') ?? quoted?.replaceAll('""', '"');
    if (name !== undefined || string !== undefined) return [{ word: '', name: name?.toLowerCase() }];
    return sign === undefined ? [] : [{ word: sign }];
  });
}

function wordsOf(tokens: Token[]): string {
  return tokens.map(({ word }) => word || '?').join(' ');
}
