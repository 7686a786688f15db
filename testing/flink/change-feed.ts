import { appendFileSync, writeFileSync } from 'node:fs';
import { Random } from '../proof/random.ts';

const KEYS = 300;
const DELETE_SHARE = 0.2;

/** A database's changes, as lines in a file: inserts, updates, deletes, and deleted keys that come back. */
export class ChangeFeed {
  readonly counts = { changes: 0, deletes: 0, returns: 0 };
  private readonly random: Random;
  private readonly current = new Map<number, string>();
  private readonly deleted = new Set<number>();

  constructor(
    readonly file: string,
    seed: string,
    private readonly onlyAppends = false,
  ) {
    this.random = new Random(seed);
    writeFileSync(file, '');
  }

  /** What a replay of the file gives, sorted. A row is `id,region,amount,ts`. */
  get rows(): string[] {
    return [...this.current.values()].sort();
  }

  add(changes: number): void {
    const lines = Array.from({ length: changes }, () => this.nextChange()).flat();
    appendFileSync(this.file, `${lines.join('\n')}\n`);
  }

  private nextChange(): string[] {
    const ts = ++this.counts.changes;
    const id = this.onlyAppends ? ts : this.random.below(KEYS);
    const before = this.current.get(id);
    if (before !== undefined && this.random.chance(DELETE_SHARE / (1 - DELETE_SHARE))) {
      this.current.delete(id);
      this.deleted.add(id);
      this.counts.deletes++;
      return [`DELETE,${before}`];
    }
    const after = [id, id % 2 ? 'west' : 'east', this.random.below(1000), ts].join();
    this.current.set(id, after);
    if (this.deleted.delete(id)) this.counts.returns++;
    return before === undefined ? [`INSERT,${after}`] : [`UPDATE_BEFORE,${before}`, `UPDATE_AFTER,${after}`];
  }
}
