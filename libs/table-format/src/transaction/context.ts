import { messageOf } from '../errors.ts';
import type { HeldLock, TableLock } from '../lock/lock.ts';
import type { Timing } from '../lock/timing.ts';
import type { WritableStorage } from '../storage/storage.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { TimelineClock } from '../timeline/clock.ts';

/** What every step of a service's transaction works with. */
export interface ServiceContext {
  /** As it was when the service opened it. Each step reloads it. */
  table: HudiTable;
  storage: WritableStorage;
  lock: TableLock;
  /** False if the operator declared that nothing else writes to the table. */
  hasWriters: boolean;
  clock: TimelineClock;
  timing: Timing;
  signal: AbortSignal | undefined;
  onProgress: (message: string) => void;
}

export async function underLock<T>(
  context: ServiceContext,
  token: string,
  work: (held: HeldLock) => Promise<T>,
): Promise<T> {
  const held = await context.lock.acquire(token, context.signal);
  try {
    return await work(held);
  } finally {
    await tidying(context, () => held.release());
  }
}

/** For steps whose failure must not change the outcome: the next run finds what they leave, and removes it. */
export async function tidying(context: ServiceContext, step: () => Promise<unknown>): Promise<void> {
  try {
    await step();
  } catch (error) {
    context.onProgress(`Left for the next run to tidy: ${messageOf(error)}`);
  }
}
