import type { ColumnRename } from '@laketender/contracts/ingestion-work';
import type { TableShape } from './position.ts';

/** Collects the names that each column may have had earlier, so that masks can follow a renamed column. */
export class Renames {
  private readonly earlierNames = new Map<string, Set<string>>();

  get all(): ColumnRename[] {
    return [...this.earlierNames].flatMap(([to, names]) =>
      [...names].filter((from) => from !== to).map((from) => ({ from, to })),
    );
  }

  /**
   * Records the possible renames between two shapes of the table. `freed` are the lower-case names of the
   * columns that a statement in between has dropped or renamed.
   */
  note(before: TableShape | undefined, now: TableShape, freed: string[]): void {
    if (!before || before.identity.table !== now.identity.table) return;
    const hasNumbers = now.columns.some(([, , number]) => number !== null);
    const found = hasNumbers ? byNumber(before, now) : byOrder(before, now, freed);
    const chains = found.map(({ from, to }) => ({
      to,
      names: [from, ...(this.earlierNames.get(from) ?? [])],
    }));
    for (const { to, names } of chains)
      this.earlierNames.set(to, new Set([...(this.earlierNames.get(to) ?? []), ...names]));
  }

  clear(): void {
    this.earlierNames.clear();
  }
}

function byNumber(before: TableShape, now: TableShape): ColumnRename[] {
  return now.columns.flatMap(([to, , number]) =>
    before.columns.filter(([from, , each]) => each === number && from !== to).map(([from]) => ({ from, to })),
  );
}

/**
 * Infers renames from column order, since a renamed column keeps its position. A column whose name is new, or
 * out of order, may hold the values of another column.
 */
function byOrder(before: TableShape, now: TableShape, freed: string[]): ColumnRename[] {
  const [old, present] = [before.columns.map(([name]) => name), now.columns.map(([name]) => name)];
  const staying = old.filter((name) => present.includes(name));
  const exchanged = present
    .filter((name) => old.includes(name))
    .map((to, place) => ({ from: staying[place]!, to }))
    .filter(({ from, to }) => from !== to);
  const candidates = present.filter(
    (name) =>
      !old.includes(name) || freed.includes(name.toLowerCase()) || exchanged.some(({ to }) => to === name),
  );
  const gone = old.filter((name) => !present.includes(name));
  // Unless a statement says otherwise, a column that seems gone may have been renamed to the name of a
  // dropped neighbour.
  const neighboursOf = (from: string): string[] => {
    const isSucceeded = !old.includes(present[old.indexOf(from)] ?? from);
    if (isSucceeded || freed.includes(from.toLowerCase())) return [];
    const row = old.filter((name) => name === from || present.includes(name));
    return row.filter((name, i) => Math.abs(i - row.indexOf(from)) === 1 && !now.key.includes(name));
  };
  return [
    ...exchanged,
    ...gone.flatMap((from) => [...candidates, ...neighboursOf(from)].map((to) => ({ from, to }))),
  ];
}
