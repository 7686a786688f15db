import { setTimeout as sleep } from 'node:timers/promises';

export const MAX_QUEUED_BYTES = 4 * 1024 * 1024;

/**
 * Buffers the items that a connection has delivered until they are taken. A full queue pauses the connection.
 */
export class LogQueue<Item> {
  private items: Item[] = [];
  private bytes = 0;
  private failure: Error | undefined;
  private wake = new AbortController();

  constructor(private readonly flow: { pause(): void; resume(): void }) {}

  /**
   * Only an urgent item or a full queue wakes the reader, so that other tables' changes do not keep it busy.
   */
  push(item: Item, bytes: number, isUrgent: boolean): void {
    if (this.failure) return;
    this.items.push(item);
    this.bytes += bytes;
    if (this.bytes >= MAX_QUEUED_BYTES) this.flow.pause();
    if (isUrgent || this.bytes >= MAX_QUEUED_BYTES) this.wake.abort();
  }

  /** `take` throws the error once the earlier items are taken. Items pushed after the error are dropped. */
  fail(error: Error): void {
    this.failure ??= error;
    this.wake.abort();
  }

  async take(waitMs: number): Promise<Item[]> {
    if (this.items.length === 0 && !this.failure && waitMs > 0) {
      this.wake = new AbortController();
      // The sleep only rejects when an item cuts it short.
      await sleep(waitMs, undefined, { signal: this.wake.signal }).catch(() => undefined);
    }
    const { items, bytes } = this;
    if (items.length === 0 && this.failure) throw this.failure;
    this.items = [];
    this.bytes = 0;
    if (bytes >= MAX_QUEUED_BYTES) this.flow.resume();
    return items;
  }
}
