import { createHash } from 'node:crypto';
import { Random } from '../../testing/proof/random.ts';

export const COLUMN_TYPES = {
  product_id: 'int',
  quantity: 'int',
  amount: 'decimal(12,2)',
  created_at: 'timestamp',
  due: 'date',
};

const STATES = ['new', 'paid', 'packed', 'sent', 'returned'];
const random = new Random('orders');

/** A version of an order as JSON, with 15 columns. The first `keys` versions are of one order each. */
export function orderAt(version: number, keys: number, regions = 4): string {
  const n = version < keys ? version : random.below(keys);
  const time = new Date(1.7e12 + random.below(3e10)).toISOString();
  return JSON.stringify({
    ...{ id: createHash('md5').update(String(n)).digest('hex'), ts: 1.7e12 + version },
    ...{ customer_id: random.below(5e6), product_id: random.below(5e4), quantity: random.between(1, 20) },
    ...{
      amount: random.below(1e7) / 100,
      score: (random.below(1e9) + 0.5) / 1e9,
      status: random.pick(STATES),
    },
    ...{ city: `city-${random.below(800)}`, email: `user${random.below(1e8)}@example.com` },
    note: version > 0 && random.chance(0.25) ? null : `Leave at door ${random.below(2 ** 32).toString(16)}`,
    ...{ gift: random.chance(0.1), created_at: time, due: time.slice(0, 10), region: `r${n % regions}` },
  });
}
