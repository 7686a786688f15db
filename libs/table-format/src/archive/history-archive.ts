import { DamagedFileError } from '@laketender/common/errors';
import { joinPath, type Storage, type WritableStorage } from '@laketender/storage/storage';
import { decodeCommitMetadata } from '../timeline/commit-metadata.ts';
import { isWrite, type Instant } from '../timeline/instant.ts';
import * as history from '../timeline/lsm-history.ts';
import type { HistoryFile, HistoryRow, Manifest } from '../timeline/lsm-history.ts';
import {
  identityOf,
  type Archive,
  type ArchivedInstant,
  type ArchiveMaintenance,
  type ArchiveScan,
  type InstantContent,
} from './archive.ts';
import { encodeHistoryFile, HISTORY_COLUMNS, type EncodedHistory } from './history-file.ts';

const FILES_PER_MERGE = 10;
/** Files larger than this are not merged, which bounds the time and the memory of a merge. */
const MERGEABLE_BYTES = 8 * 1024 * 1024;
/** Several manifests are kept, since a reader may still be using an older one. */
const MANIFESTS_KEPT = 3;

/** The archive of table versions 8 and 9. A change takes effect once `_version_` names its manifest. */
export class HistoryArchive implements Archive {
  private readonly storage: Storage;
  private readonly folder: string;

  constructor(storage: Storage, folder: string) {
    this.storage = storage;
    this.folder = folder;
  }

  async holding(instants: readonly Instant[]): Promise<Set<Instant>> {
    const held = new Set<string>();
    const isWanted = (first: string, last: string): boolean =>
      instants.some(({ time }) => time >= first && time <= last);
    for await (const archived of this.scan({ isWanted })) held.add(identityOf(archived));
    return new Set(instants.filter((instant) => held.has(identityOf(instant))));
  }

  async add(instants: InstantContent[], storage: WritableStorage): Promise<string> {
    const encoded = await encodeHistoryFile([instants.map(rowOf)], 0);
    await this.publish(await history.currentManifest(this.storage, this.folder), encoded, [], storage);
    return joinPath(this.folder, encoded.file.name);
  }

  async nextMaintenance(): Promise<ArchiveMaintenance | null> {
    const manifest = await history.currentManifest(this.storage, this.folder);
    // The first archival can crash before it writes `_version_`. Readers then use the newest manifest.
    if (manifest.version > 0 && !(await this.storage.stat(joinPath(this.folder, history.VERSION_FILE))))
      return (storage) => this.makeCurrent(manifest.version, storage);
    const run = mergeableRun(manifest.files);
    if (run[0]) {
      const layer = run[0].layer + 1;
      return async (storage) =>
        this.publish(manifest, await encodeHistoryFile(this.rowsOf(run), layer), run, storage);
    }
    const obsolete = await this.obsoleteFiles(manifest);
    if (obsolete.length === 0) return null;
    return async (storage) => {
      for (const name of obsolete) await storage.delete(joinPath(this.folder, name));
    };
  }

  async *scan({ isWanted, withCommits, newestFirst }: ArchiveScan): AsyncGenerator<ArchivedInstant> {
    const columns = HISTORY_COLUMNS.slice(0, withCommits ? 4 : 3);
    const { files } = await history.currentManifest(this.storage, this.folder);
    for (const { name, first, last } of newestFirst ? files.toReversed() : files) {
      if (!isWanted(first, last)) continue;
      const path = joinPath(this.folder, name);
      for await (const rows of history.readHistoryFile(this.storage, path, columns)) {
        for (const { instantTime: time, action, completionTime, metadata } of rows) {
          const archived: ArchivedInstant = { time, action, ...(completionTime && { completionTime }) };
          if (withCommits && isWrite(archived) && isWanted(time, time))
            archived.commit = decodeCommitMetadata(Buffer.from(metadata ?? []), this.storage.describe(path));
          yield archived;
        }
      }
    }
  }

  private async publish(
    { version, files }: Manifest,
    { file, bytes, rows }: EncodedHistory,
    replaced: HistoryFile[],
    storage: WritableStorage,
  ): Promise<void> {
    const path = joinPath(this.folder, file.name);
    if (files.some(({ name }) => name === file.name))
      throw new DamagedFileError(this.storage.describe(path), 'it lacks instants that its name spans');
    // A crash can have left the history file or the manifest, with a checksum file that would not match the
    // new content.
    const replace = async (target: string, content: Uint8Array): Promise<void> => {
      if (await storage.stat(target)) await storage.delete(target);
      await storage.write(target, content);
    };
    await replace(path, bytes);
    let found = 0;
    for await (const group of this.rowsOf([file])) found += group.length;
    if (found !== rows)
      throw new DamagedFileError(
        this.storage.describe(path),
        `it holds ${found} of the ${rows} instants written`,
      );

    const listed = [...files.filter((each) => !replaced.includes(each)), file];
    const manifest = { files: listed.map(({ name, size }) => ({ fileName: name, fileLen: size })) };
    await replace(
      joinPath(this.folder, `manifest_${version + 1}`),
      Buffer.from(JSON.stringify(manifest, null, 2)),
    );
    await this.makeCurrent(version + 1, storage);
  }

  private makeCurrent(version: number, storage: WritableStorage): Promise<void> {
    return storage.write(joinPath(this.folder, history.VERSION_FILE), Buffer.from(String(version)));
  }

  private async *rowsOf(files: HistoryFile[]): AsyncGenerator<HistoryRow[]> {
    for (const { name } of files)
      yield* history.readHistoryFile(this.storage, joinPath(this.folder, name), HISTORY_COLUMNS);
  }

  /** Lists the files to delete. Manifests come first, so that no remaining manifest names a missing file. */
  private async obsoleteFiles(current: Manifest): Promise<string[]> {
    if (current.version === 0) return [];
    const names = await this.storage.listNames(this.folder);
    const versions = history.manifestVersionsIn(names).sort((a, b) => a - b);
    const kept = versions.filter((version) => version <= current.version).slice(-MANIFESTS_KEPT);
    const needed = new Set<string>();
    for (const version of kept) {
      for (const { name } of (await history.readManifest(this.storage, this.folder, version)).files)
        needed.add(name);
    }
    return [
      ...versions.filter((version) => !kept.includes(version)).map((version) => `manifest_${version}`),
      ...names.filter((name) => history.historyFileOf(name, 0) && !needed.has(name)),
    ];
  }
}

function rowOf({ instant, files }: InstantContent): HistoryRow {
  const contentOf = (wanted: string): Buffer | null =>
    files.findLast(({ state, bytes }) => state === wanted && bytes.length > 0)?.bytes ?? null;
  const plans: Record<string, Buffer | null> = {
    compaction: contentOf('requested'),
    logcompaction: contentOf('requested'),
    clean: contentOf('requested') ?? contentOf('inflight'),
    clustering: contentOf('inflight') ?? contentOf('requested'),
    replacecommit: contentOf('inflight') ?? contentOf('requested'),
  };
  return {
    instantTime: instant.time,
    completionTime: instant.completionTime ?? null,
    action: instant.action,
    metadata: contentOf('completed'),
    plan: plans[files[0]?.action ?? ''] ?? null,
    version: 1,
  };
}

/**
 * Only adjacent files are merged: once Hudi has read a file, it assumes that it has loaded every instant in
 * the time range of the file's name.
 */
function mergeableRun(files: HistoryFile[]): HistoryFile[] {
  let run: HistoryFile[] = [];
  for (const file of files) {
    if (file.size > MERGEABLE_BYTES || file.layer === 9) run = [];
    else run = file.layer === run[0]?.layer ? [...run, file] : [file];
    if (run.length === FILES_PER_MERGE) return run;
  }
  return [];
}
