/**
 * One column of a summary's groups. `merged` is SQL over the three values that each column `x` has for a
 * group: `old_x` as it was stored, and `plus_x` and `minus_x` from the added and the removed rows. Any of
 * them can be null.
 */
export interface Total {
  name: string;
  ofRows: string;
  merged: string;
  /** SQL over the merged columns: true if the group must be recomputed from its sources. */
  isLost?: string;
}

/** How many of a group's least or greatest values are kept. The group is read again once all are removed. */
const EXTREMES = 8;
/**
 * The limit on a group's `wear` over its `size`. It keeps the error of a sum of floats within about 2e-13 of
 * the sum of their magnitudes.
 */
const MAX_WEAR = 1024;

export function count(name: string, value: string): Total {
  return { name, ofRows: `count(${value})`, merged: added(name) };
}

export function exactSum(i: number): Total {
  return { name: `sum${i}`, ofRows: `sum(v${i})`, merged: unlessNone(i, added(`sum${i}`)) };
}

/**
 * Subtracting a float does not undo its rounding. So `wear` adds up all the magnitudes that the sum has been
 * rounded against, and the group is recomputed when that grows too large.
 */
export function floatSum(i: number): Total[] {
  const ofRows = `sum(abs(v${i}))`;
  const worn = [`old_wear${i}`, `old_size${i}`, `plus_size${i}`, `minus_size${i}`];
  return [
    exactSum(i),
    { name: `size${i}`, ofRows, merged: unlessNone(i, added(`size${i}`)) },
    {
      name: `wear${i}`,
      ofRows,
      merged: unlessNone(i, worn.map(orZero).join(' + ')),
      isLost: `NOT (isfinite(wear${i}) AND wear${i} <= ${MAX_WEAR} * size${i})`,
    },
  ];
}

/**
 * Keeps a group's first few values in sorted order. The values beyond the last kept one are unknown, so a new
 * value that sorts beyond it cannot be added.
 */
export function extremes(kind: 'min' | 'max', i: number): Total {
  const name = `${kind}${i}`;
  const [old, sign, order] = [`old_${name}`, ...(kind === 'min' ? ['<=', 'ASC'] : ['>=', 'DESC'])];
  const gone = `coalesce(len(list_filter(minus_${name}, lambda gone: gone = kept)), 0)`;
  const kept = `list_filter(${old}, lambda kept, place: place - list_position(${old}, kept) >= ${gone})`;
  const isWhole = `${orZero(`len(${old})`)} = ${orZero(`old_count${i}`)}`;
  const come = `list_filter(plus_${name}, lambda come: ${isWhole} OR come ${sign} ${old}[-1])`;
  return {
    name,
    ofRows: `${kind}(v${i}, ${EXTREMES})`,
    merged: `list_sort(list_concat(${kept}, ${come}), '${order}')[1:${EXTREMES}]`,
    isLost: `count${i} > 0 AND ${orZero(`len(${name})`)} = 0`,
  };
}

export function otherTotal(name: string, ofRows: string): Total {
  return { name, ofRows, merged: `old_${name}`, isLost: 'true' };
}

function added(name: string): string {
  return `${orZero(`old_${name}`)} + ${orZero(`plus_${name}`)} - ${orZero(`minus_${name}`)}`;
}

function unlessNone(i: number, value: string): string {
  return `CASE WHEN ${added(`count${i}`)} > 0 THEN ${value} END`;
}

function orZero(value: string): string {
  return `coalesce(${value}, 0)`;
}
