import { setImmediate as nextTurn } from 'node:timers/promises';
import { MountThreadLimiter } from './mount-thread-limiter.ts';
import { mountBehindLinks, mountOf, type Mount } from './mounts.ts';

// A round trip to Node's file threads costs ten times as much as a read that the kernel answers from memory.
// But a synchronous call blocks the whole process, so it is made only on local disks, and only while they are
// fast.

const MOUNT_DEADLINE_MS = 30_000;
const DEFAULT_FILE_THREADS = 4;
/** The longest that a run of synchronous calls may delay timers and requests. */
const TURN_MS = 4;
/**
 * A synchronous call that takes longer than this is slow. One slow call may have met the garbage collector,
 * but slow calls in close succession have waited for the disk. The file threads then take over, for several
 * times as long as the last call took.
 */
const SLOW_MS = 0.25;
const CLOSE_CALLS = 4;
const BACKOFF_FACTOR = 8;

let limiter: MountThreadLimiter | undefined;
let turn: { end: number; next: Promise<void> } | undefined;
let slowUntil = -Infinity;
let callsSinceSlow = Infinity;

/**
 * Makes a mount that hangs delay only the reads that go to it. Call it in a process that serves many tables.
 */
export function isolateMounts(): void {
  limiter ??= new MountThreadLimiter(
    Number(process.env.UV_THREADPOOL_SIZE) || DEFAULT_FILE_THREADS,
    MOUNT_DEADLINE_MS,
  );
}

/** Returns the mount point that a path leads to, or undefined if the path is on a local disk. */
export function networkMountOf(path: string): string | undefined {
  const mount = mountAt(path);
  return mount?.isLocalDisk ? undefined : mount?.folder;
}

/** Runs a call that takes one of the file threads. */
function onFileThread<T>(path: string, call: () => Promise<T>): Promise<T> {
  const mount = limiter && networkMountOf(path);
  return limiter && mount ? limiter.run(mount, call) : call();
}

/**
 * Reads with the synchronous `direct` where that is safe and fast. Otherwise, or if `direct` returns
 * undefined, reads with `onThreads`.
 */
export async function directlyOr<T>(
  path: string,
  direct: () => T | undefined,
  onThreads: () => Promise<T>,
): Promise<T> {
  if (!mountAt(path)?.isLocalDisk) return onFileThread(path, onThreads);
  while (turn && performance.now() > turn.end) await turn.next;
  const start = performance.now();
  if (start < slowUntil) return onThreads();
  turn ??= { end: start + TURN_MS, next: nextTurn().then(() => (turn = undefined)) };
  let result: T | undefined;
  try {
    result = direct();
  } finally {
    const end = performance.now();
    const isSlow = end - start > SLOW_MS;
    if (isSlow && callsSinceSlow < CLOSE_CALLS) slowUntil = end + (end - start) * BACKOFF_FACTOR;
    callsSinceSlow = isSlow ? 0 : callsSinceSlow + 1;
  }
  return result === undefined ? onThreads() : result;
}

function mountAt(path: string): Mount | undefined {
  return limiter ? mountBehindLinks(path) : mountOf(path);
}
