import { setTimeout as sleep } from 'node:timers/promises';
import type { LogEvent } from './database.ts';

const MOST_BYTES = 4 * 1024 * 1024;
const WAIT_MS = 250;

/** What a connection has delivered and nobody has taken. When it is full, the connection is paused. */
export class LogQueue {
  private events: LogEvent[] = [];
  private bytes = 0;
  private failure: Error | undefined;
  private wake = new AbortController();

  constructor(private readonly flow: { pause(): void; resume(): void }) {}

  push(event: LogEvent, bytes = 100): void {
    if (this.failure) return;
    this.events.push(event);
    this.bytes += bytes;
    if (this.bytes >= MOST_BYTES) this.flow.pause();
    if (event.kind === 'row') this.wake.abort();
  }

  /** It is raised after the events before it, and none after it counts. */
  fail(error: Error): void {
    this.failure ??= error;
    this.wake.abort();
  }

  async take(): Promise<LogEvent[]> {
    if (this.events.length === 0 && !this.failure) {
      this.wake = new AbortController();
      // The sleep only rejects when an event cuts it short.
      await sleep(WAIT_MS, undefined, { signal: this.wake.signal }).catch(() => undefined);
    }
    const { events, bytes } = this;
    if (events.length === 0 && this.failure) throw this.failure;
    [this.events, this.bytes] = [[], 0];
    if (bytes >= MOST_BYTES) this.flow.resume();
    return events;
  }
}
