import { setImmediate as nextTurn } from 'node:timers/promises';
import { MountThreadLimiter } from './mount-thread-limiter.ts';
import { mountBehindLinks, mountOf, type Mount } from './mounts.ts';

// A trip to Node's file threads costs ten times as much as a read that the kernel answers from memory. But a call on
// this thread stops the whole process, so it is made only on the machine's own disks, and only while they are quick.

const MOUNT_DEADLINE_MS = 30_000;
const DEFAULT_FILE_THREADS = 4;
/** Timers and requests wait no longer than this for a run of direct calls. */
const TURN_MS = 4;
/**
 * Longer calls in close succession have waited for the disk, where one alone may have met the garbage collector.
 * The threads then take over, for several times as long.
 */
const SLOW_MS = 0.25;
const CLOSE_CALLS = 4;
const RESPITE = 8;

let lanes: MountThreadLimiter | undefined;
let turn: { end: number; next: Promise<void> } | undefined;
let slowUntil = -Infinity;
let callsSinceSlow = Infinity;

/** For a process that serves many tables: from now on, a mount that hangs holds up only the reads that go to it. */
export function isolateMounts(): void {
  lanes ??= new MountThreadLimiter(
    Number(process.env.UV_THREADPOOL_SIZE) || DEFAULT_FILE_THREADS,
    MOUNT_DEADLINE_MS,
  );
}

/** The folder of the mount that a path leads to, unless that is a disk of this machine. */
export function networkMountOf(path: string): string | undefined {
  const mount = mountAt(path);
  return mount?.isOwnDisk ? undefined : mount?.folder;
}

/** Runs a call that takes one of the file threads. */
export function onFileThread<T>(path: string, call: () => Promise<T>): Promise<T> {
  const mount = lanes && networkMountOf(path);
  return lanes && mount ? lanes.run(mount, call) : call();
}

/** Reads by `direct` where that is safe and quick. Otherwise, or if that gives undefined, by `onThreads`. */
export async function directlyOr<T>(
  path: string,
  direct: () => T | undefined,
  onThreads: () => Promise<T>,
): Promise<T> {
  if (!mountAt(path)?.isOwnDisk) return onFileThread(path, onThreads);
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
    if (isSlow && callsSinceSlow < CLOSE_CALLS) slowUntil = end + (end - start) * RESPITE;
    callsSinceSlow = isSlow ? 0 : callsSinceSlow + 1;
  }
  return result === undefined ? onThreads() : result;
}

function mountAt(path: string): Mount | undefined {
  return lanes ? mountBehindLinks(path) : mountOf(path);
}
