import { lstatSync } from 'node:fs';
import { readlink } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { LaketenderError } from '@laketender/common/errors';
import { lockFolderOf, lockProviderOf, withLockFolder, type LockSpec } from '@laketender/locks/lock-spec';
import { directlyOr } from '@laketender/storage/local/file-calls';
import { kindsIn, realPathOf } from '@laketender/storage/local/local-reads';
import { normalizeLocation, storageProviderOf } from '@laketender/storage/location';
import { openStorage, storageSettingsOf } from '@laketender/storage/open-storage';
import { schemeOf } from '@laketender/storage/scheme';
import type { Storage } from '@laketender/storage/storage';
import { ConfinedStorage } from './confined-storage.ts';
import { OutboundHosts } from './outbound-hosts.ts';

const MAX_LINKS = 40;

export class UnusablePathError extends LaketenderError {}

export class OutsideRootsError extends LaketenderError {
  constructor(path: string) {
    super(`${path} leads outside the places that this server may touch (LAKETENDER_TABLE_ROOTS).`);
  }
}

/** The folders and prefixes of object stores in which the server may read and write tables and locks. */
export class TableRoots {
  /**
   * The roots that are being resolved, so that concurrent callers share the result. It is not cached
   * afterwards.
   */
  private readonly resolving = new Map<string, Promise<string>>();

  /** With no list of roots, every path is allowed. */
  constructor(
    private readonly roots: readonly string[] | undefined,
    readonly outbound = new OutboundHosts(),
  ) {}

  /**
   * Returns the real path or canonical URL of a location, and refuses one outside the roots or on a host that is not allowed. The location
   * need not exist.
   */
  async resolve(location: string): Promise<string> {
    const path = await canonicalLocationOf(location);
    if (!(await this.contains(path))) throw new OutsideRootsError(location);
    const provider = storageProviderOf(path);
    const servers = (await provider.serversOf?.(path, await storageSettingsOf(path))) ?? [];
    if (servers.length > 0) this.outbound.checkServers(servers.join(','));
    return path;
  }

  /** As `resolve`, and also refuses a table that holds a link to somewhere outside the roots. */
  async resolveTable(location: string): Promise<string> {
    const path = await this.resolve(location);
    if (this.roots && storageProviderOf(path).isLocal) await this.checkLinksUnder(path, new Set());
    return path;
  }

  /**
   * Opens a table's files at its real path, for reading. No read follows a link out of the roots, even a link
   * that is created later.
   */
  async open(location: string): Promise<Storage> {
    const path = await this.resolve(location);
    if (!this.roots || !storageProviderOf(path).isLocal) return openStorage(path);
    return new ConfinedStorage(openStorage(path), async (name) => {
      if (!`${await realLocation(name)}/`.startsWith(`${path}/`)) await this.resolve(name);
    });
  }

  /** Refuses a lock whose servers or folder are not allowed, and returns it with its folder's real path. */
  async resolveLock(lock: LockSpec): Promise<LockSpec> {
    const servers = lockProviderOf(lock).serversOf(lock);
    if (servers.length > 0) this.outbound.checkServers(servers.join(','));
    const folder = lockFolderOf(lock);
    return folder === undefined ? lock : withLockFolder(lock, await this.resolve(folder));
  }

  /**
   * Whether a path is in any root. The roots are checked concurrently, so one that hangs does not delay a
   * path in another.
   */
  private contains(path: string): Promise<boolean> {
    const { roots } = this;
    if (!roots) return Promise.resolve(true);
    return new Promise((resolve, reject) => {
      const checks = roots.map(async (root) => {
        const place = await this.resolveRoot(root);
        if (`${path}/`.startsWith(place.endsWith('/') ? place : `${place}/`)) resolve(true);
      });
      Promise.allSettled(checks)
        .then(() => Promise.all(checks))
        .then(() => resolve(false), reject);
    });
  }

  private resolveRoot(root: string): Promise<string> {
    const place =
      this.resolving.get(root) ?? canonicalLocationOf(root).finally(() => this.resolving.delete(root));
    this.resolving.set(root, place);
    return place;
  }

  private async checkLinksUnder(folder: string, seen: Set<string>): Promise<void> {
    if (seen.has(folder)) return;
    seen.add(folder);
    for (const entry of await entriesOf(folder)) {
      if (entry.isFile()) continue;
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) await this.checkLinksUnder(await this.resolve(path), seen);
      else if (entry.isDirectory()) await this.checkLinksUnder(path, seen);
    }
  }
}

async function canonicalLocationOf(location: string): Promise<string> {
  if (!isAbsolute(location) && schemeOf(location) === undefined) {
    throw new UnusablePathError(`${location} is not an absolute path.`);
  }
  const normal = normalizeLocation(location);
  return storageProviderOf(normal).isLocal ? realLocation(normal) : normal;
}

/**
 * Returns where a path leads, or would lead once it is created: a dangling link still decides where a file
 * lands.
 */
async function realLocation(path: string, links = 0): Promise<string> {
  try {
    return await realPathOf(path);
  } catch (cause) {
    if (!isAbsent(cause) || links > MAX_LINKS) throw unusable(path, cause);
  }
  const parent = await realLocation(dirname(path), links);
  const here = join(parent, basename(path));
  const target = await directlyOr<string | null>(
    here,
    () => (lstatSync(here, { throwIfNoEntry: false }) ? undefined : null),
    () => readlink(here),
  ).catch(() => null);
  if (target === null) return here;
  // Not `join`, which would fold a `..` in the target before the links ahead of it are followed.
  return realLocation(isAbsolute(target) ? target : parent + sep + target, links + 1);
}

async function entriesOf(folder: string) {
  try {
    return await kindsIn(folder);
  } catch (cause) {
    // Writers remove their temporary folders at any moment.
    if (isAbsent(cause)) return [];
    throw unusable(folder, cause);
  }
}

function isAbsent(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}

function unusable(path: string, cause: unknown): LaketenderError {
  if (cause instanceof LaketenderError) return cause;
  return new UnusablePathError(`Cannot follow ${path}: ${(cause as NodeJS.ErrnoException).code}.`, { cause });
}
