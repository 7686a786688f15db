const SAME_TIME_MS = 1500;

/** A remote store's time, as the `Date` of its responses shows it. */
export class StoreClock {
  private offset = Date.now() - performance.now();

  record(dateHeader: string | undefined): void {
    const date = Date.parse(dateHeader ?? '');
    if (!Number.isNaN(date)) this.offset = date - performance.now();
  }

  /** The estimate from the last response. It can be behind, but is never ahead. */
  atLeast(): number {
    return this.offset + performance.now();
  }

  /** The store reports whole seconds, so this machine's finer clock is used as long as the two agree. */
  now(): number {
    const ours = Date.now();
    const theirs = this.atLeast();
    return ours >= theirs && ours - theirs <= SAME_TIME_MS ? ours : theirs;
  }
}
