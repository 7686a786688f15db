import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps for `ms`. If the signal aborts, throws the signal's own reason. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    await sleep(ms, undefined, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
}
