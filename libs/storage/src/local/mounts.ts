import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';

const LOCAL_FILE_SYSTEMS = ['ext2', 'ext3', 'ext4', 'xfs', 'btrfs', 'zfs', 'f2fs', 'tmpfs', 'overlay'];
const CACHE_MS = 5000;
const MAX_LINKS = 40;

export interface Mount {
  /** The mount point, with a slash at the end. */
  folder: string;
  isLocalDisk: boolean;
}

let known = { mounts: [] as Mount[], followed: new Map<string, string>(), until: -Infinity };

/**
 * Returns the mount that contains a path, without following links. Returns undefined on a system without
 * Linux's mount table, such as macOS.
 */
export function mountOf(path: string, mounts = current().mounts): Mount | undefined {
  const inside = `${path}/`;
  return mounts.find(({ folder }) => inside.startsWith(folder));
}

/**
 * Follows a path's links, and returns the first mount on the way that is not a local disk. If all are local,
 * it returns the mount on which the path ends.
 */
export function mountBehindLinks(path: string): Mount | undefined {
  return mountOf(resolveOnLocalDisks(path, 0));
}

/**
 * Parses Linux's mount table, and sorts the deepest mounts first. Of two mounts on one folder, the later
 * hides the earlier.
 */
export function mountsIn(table: string): Mount[] {
  return table
    .split('\n')
    .filter((line) => line !== '')
    .map((line) => {
      const [, escaped = '', type = ''] = line.split(' ');
      const folder = escaped.replace(/\\([0-7]{3})/g, (_, octal: string) =>
        String.fromCharCode(parseInt(octal, 8)),
      );
      return { folder: folder.replace(/\/?$/, '/'), isLocalDisk: LOCAL_FILE_SYSTEMS.includes(type) };
    })
    .reverse()
    .sort((a, b) => b.folder.length - a.folder.length);
}

/**
 * Resolves a path, following only the links that are on local disks. `realpath` would enter a mount that may
 * hang.
 */
function resolveOnLocalDisks(path: string, links: number): string {
  if (path === dirname(path)) return path;
  const { followed } = current();
  let place = followed.get(path);
  if (place === undefined) {
    const parent = resolveOnLocalDisks(dirname(path), links);
    place = join(parent, basename(path));
    const target = links < MAX_LINKS && mountOf(place)?.isLocalDisk ? targetOf(place) : undefined;
    if (target !== undefined)
      place = resolveOnLocalDisks(isAbsolute(target) ? target : `${parent}/${target}`, links + 1);
    followed.set(path, place);
  }
  return place;
}

/**
 * Returns a link's target. Errors are ignored, since the read that follows reports what is wrong with the
 * path.
 */
function targetOf(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    return undefined;
  }
}

function current(): typeof known {
  const now = performance.now();
  if (now > known.until)
    known = { mounts: mountsIn(tableOfMounts()), followed: new Map(), until: now + CACHE_MS };
  return known;
}

function tableOfMounts(): string {
  try {
    return readFileSync('/proc/self/mounts', 'utf8');
  } catch {
    return '';
  }
}
