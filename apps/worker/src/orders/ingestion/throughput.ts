const WINDOW_SECONDS = 60;

/** Measures records per second, over the last minute. */
export class Throughput {
  private readonly startedAt = performance.now();
  private readonly bySecond = new Map<number, number>();

  get perSecond(): number {
    const total = [...this.bySecond.values()].reduce((sum, count) => sum + count, 0);
    return Math.round((10 * total) / Math.min(WINDOW_SECONDS, Math.max(1, this.elapsed))) / 10;
  }

  add(records: number): void {
    const second = Math.floor(this.elapsed);
    this.bySecond.set(second, (this.bySecond.get(second) ?? 0) + records);
    for (const old of this.bySecond.keys()) if (old <= second - WINDOW_SECONDS) this.bySecond.delete(old);
  }

  private get elapsed(): number {
    return (performance.now() - this.startedAt) / 1000;
  }
}
