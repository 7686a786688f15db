import { randomUUID } from 'node:crypto';
import { pause } from '@laketender/common/pause';
import type { HeldLock } from '@laketender/locks/lock';
import { SilenceMeter } from '@laketender/locks/timing';
import { reloadTable } from '../table/hudi-table.ts';
import { underLock, type ServiceContext } from '../transaction/context.ts';
import { liveWrites, WritersBusyError } from '../transaction/writes-in-flight.ts';
import { beginWrite } from './begin-write.ts';
import type { WriteAttempt } from './write-attempt.ts';

export interface GapOptions {
  /**
   * Whether to hold the lock until `write` has ended. From Hudi 1.0 on, no writer can begin a write
   * meanwhile.
   */
  keepsLock: boolean;
  /** How long to wait for a moment at which no write is in flight. */
  waitMs: number;
}

/** Begins a write when no other is in flight. `write` must commit or abort it. */
export async function writeInGap<T>(
  context: ServiceContext,
  write: (attempt: WriteAttempt) => Promise<T>,
  { keepsLock, waitMs }: GapOptions,
): Promise<T> {
  if (!context.hasWriters) return write(await beginWrite(context));
  const { timing, signal, storage } = context;
  const silence = new SilenceMeter(storage);
  const writeInFlight = async (): Promise<string | undefined> =>
    (await liveWrites(await reloadTable(context.table), timing, silence))[0]?.time;
  const giveUpAt = performance.now() + waitMs;
  let isAnnounced = false;
  for (;;) {
    let busy = await writeInFlight();
    if (busy === undefined && !keepsLock) return write(await beginWrite(context));
    if (busy === undefined) {
      const token = randomUUID();
      const done = await underLock(context, token, async (held) => {
        // Hudi 1.0 generates a write's instant time under the lock, and requests the write just after
        // releasing it.
        await pause(timing.clockSkewMs, signal);
        busy = await writeInFlight();
        return busy === undefined
          ? { result: await write(await beginWrite(holding(context, held), token)) }
          : null;
      });
      if (done) return done.result;
    }
    if (performance.now() > giveUpAt)
      throw new WritersBusyError(
        `${storage.location}: the writers left no gap, and the write ${busy} is in flight.`,
      );
    if (!isAnnounced) context.onProgress(`Waiting for a gap after the write ${busy}`);
    isAnnounced = true;
    await pause(timing.pollMs, signal);
  }
}

/**
 * Returns a context whose steps all run under the lock that the caller holds. A write that began without the lock may be
 * waiting for it, so the steps wait only briefly for other writes.
 */
function holding(context: ServiceContext, held: HeldLock): ServiceContext {
  const shared: HeldLock = { verify: () => held.verify(), release: () => Promise.resolve() };
  return {
    ...context,
    timing: { ...context.timing, writeWaitMs: context.timing.logWaitMs },
    lock: { acquire: () => Promise.resolve(shared), isAbandoned: () => Promise.resolve(false) },
  };
}
