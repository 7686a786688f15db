import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';

const OWN_DISKS = ['ext2', 'ext3', 'ext4', 'xfs', 'btrfs', 'zfs', 'f2fs', 'tmpfs', 'overlay'];
const HOLD_MS = 5000;
const MAX_LINKS = 40;

export interface Mount {
  /** It ends with a slash. */
  folder: string;
  isOwnDisk: boolean;
}

let known = { mounts: [] as Mount[], followed: new Map<string, string>(), until: -Infinity };

/** The mount in which a path is spelt. Without Linux's table of mounts, as on macOS, there is none. */
export function mountOf(path: string, mounts = current().mounts): Mount | undefined {
  const inside = `${path}/`;
  return mounts.find(({ folder }) => inside.startsWith(folder));
}

/** The first mount on the way to a path that is no disk of this machine, or else the one that it ends on. */
export function mountBehindLinks(path: string): Mount | undefined {
  return mountOf(followedOnOwnDisks(path, 0));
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

/** `realpath` would enter a mount that may hang. This follows only the links that lie on the machine's own disks. */
function followedOnOwnDisks(path: string, links: number): string {
  if (path === dirname(path)) return path;
  const { followed } = current();
  let place = followed.get(path);
  if (place === undefined) {
    const parent = followedOnOwnDisks(dirname(path), links);
    place = join(parent, basename(path));
    const target = links < MAX_LINKS && mountOf(place)?.isOwnDisk ? targetOf(place) : undefined;
    if (target !== undefined)
      place = followedOnOwnDisks(isAbsolute(target) ? target : `${parent}/${target}`, links + 1);
    followed.set(path, place);
  }
  return place;
}

/** The read that follows reports what is wrong with the path. */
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
    known = { mounts: mountsIn(tableOfMounts()), followed: new Map(), until: now + HOLD_MS };
  return known;
}

function tableOfMounts(): string {
  try {
    return readFileSync('/proc/self/mounts', 'utf8');
  } catch {
    return '';
  }
}
