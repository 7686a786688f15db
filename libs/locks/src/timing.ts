import { messageOf } from '@laketender/common/errors';
import type { Storage } from '@laketender/storage/storage';

/**
 * The intervals and timeouts, in milliseconds, by which processes that share a table judge each other's
 * liveness.
 */
export interface Timing {
  /** How often we refresh our lock and our heartbeat. */
  beatMs: number;
  /** A Laketender process counts as dead after this long without a heartbeat. */
  ownExpiryMs: number;
  /** A Hudi writer counts as dead after this long without a heartbeat: two of its heartbeat intervals. */
  hudiExpiryMs: number;
  lockTimeoutMs: number;
  /**
   * The age at which a writer may delete a lock file. It is Flink's default, and the least that Hudi can be
   * given.
   */
  fileExpiryMs: number;
  /** How long the writers honour our storage lock after we last renewed it. */
  leaseMs: number;
  /** How long our DynamoDB lease or ZooKeeper session outlives our last contact. ZooKeeper may allow less. */
  sessionMs: number;
  pollMs: number;
  /** How far Hudi lets the clocks of a table's writers differ. */
  clockSkewMs: number;
  /** How long a reader may take to list the metadata table's timeline and the table's. */
  readerStartMs: number;
  /** How long after a write a busy writer may still begin its next write without a pause. */
  quietMs: number;
  /** How long we keep the lock while the one write in flight finishes its logs. */
  logWaitMs: number;
  /** How long a finished rewrite waits for a moment at which it can commit beside the writes. */
  writeWaitMs: number;
}

export const DEFAULT_TIMING: Timing = {
  beatMs: 5_000,
  ownExpiryMs: 45_000,
  hudiExpiryMs: 120_000,
  lockTimeoutMs: 300_000,
  fileExpiryMs: 60_000,
  leaseMs: 300_000,
  sessionMs: 60_000,
  pollMs: 200,
  clockSkewMs: 200,
  readerStartMs: 1_000,
  quietMs: 3_000,
  logWaitMs: 2_000,
  writeWaitMs: 1_800_000,
};

/**
 * Measures how long ago a file changed, by its storage's clock. A file dated in the future ages from the
 * moment when we first saw that date.
 */
export class SilenceMeter {
  private readonly firstSeen = new Map<number, number>();

  constructor(private readonly storage: Pick<Storage, 'now'>) {}

  since(modifiedMs: number): number {
    const now = this.storage.now();
    if (modifiedMs > now && !this.firstSeen.has(modifiedMs)) this.firstSeen.set(modifiedMs, now);
    return now - (this.firstSeen.get(modifiedMs) ?? modifiedMs);
  }
}

/**
 * Calls `beat` at each interval until the returned function is called, which waits for a beat that is under
 * way. A missed heartbeat is only reported, since fencing keeps the table safe.
 */
export function keepBeating(
  beat: () => Promise<void>,
  intervalMs: number,
  report: (message: string) => void,
): () => Promise<void> {
  let underWay: Promise<void> | undefined;
  const timer = setInterval(() => {
    underWay ??= beat()
      .catch((error: unknown) => report(`Missed a heartbeat: ${messageOf(error)}`))
      .finally(() => (underWay = undefined));
  }, intervalMs).unref();
  return async () => {
    clearInterval(timer);
    await underWay;
  };
}
