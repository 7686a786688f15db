import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';

// A trip to Node's file threads costs ten times as much as a read that the kernel answers from memory. But a call on
// this thread stops the whole process, so it is made only on the machine's own disks, and only while they are quick.
// A path goes by its spelling, so a link from such a disk to a network's shows only by being slow.

const OWN_DISKS = ['ext2', 'ext3', 'ext4', 'xfs', 'btrfs', 'zfs', 'f2fs', 'tmpfs', 'overlay'];
const MOUNTS_HOLD_MS = 5000;
/** Timers and requests wait no longer than this for a run of direct calls. */
const TURN_MS = 4;
/**
 * Longer calls in close succession have waited for the disk, where one alone may have met the garbage collector.
 * The threads then take over, for several times as long.
 */
const SLOW_MS = 0.25;
const CLOSE_CALLS = 4;
const RESPITE = 8;

export interface Mount {
  /** It ends with a slash. */
  folder: string;
  isOwnDisk: boolean;
}

let known = { mounts: [] as Mount[], until: -Infinity };
let turn: { end: number; next: Promise<void> } | undefined;
let slowUntil = -Infinity;
let callsSinceSlow = Infinity;

/** Reads by `direct` where that is safe and quick. Otherwise, or if that gives undefined, by `onThreads`. */
export async function directlyOr<T>(
  path: string,
  direct: () => T | undefined,
  onThreads: () => Promise<T>,
): Promise<T> {
  if (!isOnOwnDisk(path, currentMounts())) return onThreads();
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

export function isOnOwnDisk(path: string, mounts: Mount[]): boolean {
  const inside = `${path}/`;
  return mounts.find(({ folder }) => inside.startsWith(folder))?.isOwnDisk ?? false;
}

/** Of Linux's table of mounts, the deepest first. Of two on one folder, the later hides the earlier. */
export function mountsIn(table: string): Mount[] {
  return table
    .split('\n')
    .filter((line) => line !== '')
    .map((line) => {
      const [, escaped = '', type = ''] = line.split(' ');
      const folder = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) =>
        String.fromCharCode(parseInt(octal, 8)),
      );
      return { folder: folder.replace(/\/?$/, '/'), isOwnDisk: OWN_DISKS.includes(type) };
    })
    .reverse()
    .sort((a, b) => b.folder.length - a.folder.length);
}

function currentMounts(): Mount[] {
  const now = performance.now();
  if (now > known.until) known = { mounts: mountsIn(tableOfMounts()), until: now + MOUNTS_HOLD_MS };
  return known.mounts;
}

/** Without one, as on macOS, no disk counts as the machine's own. */
function tableOfMounts(): string {
  try {
    return readFileSync('/proc/self/mounts', 'utf8');
  } catch {
    return '';
  }
}
