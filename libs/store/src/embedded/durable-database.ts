import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { syncToDisk } from './sync-to-disk.ts';

/** Emscripten's bridge to Node's file system. A folder's stream has no descriptor. */
interface FileBridge {
  realPath(node: unknown): string;
  stream_ops: { fsync?: (stream: { node: unknown; nfd?: number }) => number };
}

type Sync = typeof syncToDisk;

const SETTINGS = [
  // Emscripten forwards only this sync method to the file system.
  'wal_sync_method=fsync',
  // A recycled WAL segment keeps its old contents, including replaced secrets.
  'wal_recycle=off',
];
const WAL_SEGMENT = /^[\dA-F]{24}$/;

/**
 * Opens PGlite so that a commit is on disk when it returns. By default, PGlite turns `fsync` off, and its
 * file system ignores the call.
 */
export async function openDurably(folder: string, sync: Sync = syncToDisk): Promise<PGlite> {
  const db = await PGlite.create({
    fs: new SyncingFileSystem(folder, sync),
    startParams: [
      ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'),
      ...SETTINGS.flatMap((setting) => ['-c', setting]),
    ],
  });
  await removeRecycledSegments(db, join(folder, 'pg_wal'));
  return db;
}

class SyncingFileSystem extends NodeFS {
  constructor(
    folder: string,
    private readonly sync: Sync,
  ) {
    super(folder);
  }

  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const addSync = (module: unknown): void => {
      const bridge = (module as { NODEFS: FileBridge }).NODEFS;
      bridge.stream_ops.fsync = ({ node, nfd }) => {
        this.sync(bridge.realPath(node), nfd);
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [addSync, ...(emscriptenOpts.preRun ?? [])] } };
  }
}

/**
 * Deletes the WAL segments after the current one. They hold no records yet, only old contents from a release
 * that recycled segments.
 */
async function removeRecycledSegments(db: PGlite, folder: string): Promise<void> {
  const { rows } = await db.query<{ name: string }>(
    'SELECT pg_walfile_name(pg_current_wal_insert_lsn()) AS name',
  );
  const [current] = rows;
  for (const name of await readdir(folder))
    if (current && WAL_SEGMENT.test(name) && name > current.name) await rm(join(folder, name));
}
