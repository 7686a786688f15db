import { vi } from 'vitest';

/** No two events fall in one millisecond, nor in that of a time which was drawn one after another. */
const MIN_STEP_MS = 3;

/** Runs actors one at a time, in the order in which they wake. Only their sleeps take time, and `Date` shows it. */
export class SimulatedClock {
  private readonly sleepers = [];
  private handBack = () => {};
  private failure;

  constructor(public now) {
    vi.useFakeTimers({ toFake: ['Date'], now });
  }

  spawn(act) {
    const wake = () =>
      act()
        .catch((error) => (this.failure ??= error))
        .finally(() => this.handBack());
    this.sleepers.push({ at: this.now, wake });
  }

  sleep(ms) {
    return new Promise((wake) => {
      this.sleepers.push({ at: this.now + ms, wake });
      this.handBack();
    });
  }

  /** Until every actor has ended, or one has failed. */
  async run() {
    while (this.sleepers.length > 0) {
      const next = this.sleepers.sort((a, b) => a.at - b.at).shift();
      this.now = Math.max(this.now + MIN_STEP_MS, next.at);
      vi.setSystemTime(this.now);
      await new Promise((resolve) => {
        this.handBack = resolve;
        next.wake();
      });
      if (this.failure) throw this.failure;
    }
  }
}
