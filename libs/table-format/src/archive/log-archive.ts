import { parsing } from '@laketender/common/errors';
import { joinPath, type Storage, type WritableStorage } from '@laketender/storage/storage';
import { avroTypeOf } from '../avro/avro-type.ts';
import { int32 } from '../big-endian.ts';
import { encodeLogBlock, scanLogFile } from '../log/log-block.ts';
import { isWrite, type Instant } from '../timeline/instant.ts';
import {
  identityOf,
  type Archive,
  type ArchivedInstant,
  type ArchiveScan,
  type InstantContent,
} from './archive.ts';
import { commitOf, encodeLogEntry, type LogEntry } from './log-entry.ts';
import { LOG_ENTRY_SCHEMA } from './log-entry-schema.ts';

const FILE_NAME = /^\.commits_\.archive\.(\d+)(?:_(\d+-\d+-\d+))?$/;
const OUR_TOKEN = '0-0-0';
/**
 * Up to this size, the newest archive file, if we wrote it, is rewritten with one more block, so that each
 * run does not add a file.
 */
const EXTENSIBLE_BYTES = 8 * 1024 * 1024;
const CONTENT_VERSION = 3;

interface ArchiveLog {
  path: string;
  version: number;
  token: string | undefined;
  size: number;
}

/** The archive of table version 6: log files with an Avro record for each state of each instant. */
export class LogArchive implements Archive {
  private readonly storage: Storage;
  private readonly folder: string;
  private readonly active: Set<string>;

  constructor(storage: Storage, folder: string, active: readonly Instant[]) {
    this.storage = storage;
    this.folder = folder;
    this.active = new Set(active.map(identityOf));
  }

  /** An instant that is both active and archived is from the last archival, so it is in the newest files. */
  async holding(instants: readonly Instant[]): Promise<Set<Instant>> {
    const held = new Set<string>();
    for (const { path } of (await this.logs()).reverse()) {
      for await (const archived of this.completedIn(path, false)) held.add(identityOf(archived));
      if ([...held].some((identity) => !this.active.has(identity))) break;
    }
    return new Set(instants.filter((instant) => held.has(identityOf(instant))));
  }

  async add(instants: InstantContent[], storage: WritableStorage): Promise<string> {
    const entries = instants.flatMap(({ instant, files }) =>
      files.map((file) => encodeLogEntry(instant.time, file, this.storage.describe(file.path))),
    );
    const framed = entries.flatMap((entry) => [int32(entry.length), entry]);
    const content = Buffer.concat([int32(CONTENT_VERSION), int32(entries.length), ...framed]);
    const block = encodeLogBlock('avro', { schema: LOG_ENTRY_SCHEMA }, content);

    const newest = (await this.logs()).at(-1);
    if (newest?.token === OUR_TOKEN && newest.size + block.length <= EXTENSIBLE_BYTES) {
      await storage.write(newest.path, Buffer.concat([await this.storage.read(newest.path), block]));
      return newest.path;
    }
    const path = joinPath(this.folder, `.commits_.archive.${(newest?.version ?? 0) + 1}_${OUR_TOKEN}`);
    await storage.write(path, block);
    return path;
  }

  nextMaintenance(): Promise<null> {
    return Promise.resolve(null);
  }

  /** No name or header says which instants a file holds, so every file is read. */
  async *scan({ withCommits = false }: ArchiveScan): AsyncGenerator<ArchivedInstant> {
    for (const { path } of await this.logs()) yield* this.completedIn(path, withCommits);
  }

  /** Lists the archive's log files, oldest first. */
  private async logs(): Promise<ArchiveLog[]> {
    const logs = (await this.storage.list(this.folder)).flatMap(({ name, size }) => {
      const [, version, token] = FILE_NAME.exec(name) ?? [];
      return version ? { path: joinPath(this.folder, name), version: Number(version), token, size } : [];
    });
    return logs.sort((a, b) => a.version - b.version);
  }

  /**
   * Yields a file's completed instants. A torn block is skipped: the archiver that wrote it crashed before it
   * deleted any instant.
   */
  private async *completedIn(path: string, withCommits: boolean): AsyncGenerator<ArchivedInstant> {
    const file = await this.storage.open(path);
    try {
      for (const { type, header, contentOffset, contentLength } of (await scanLogFile(file)).blocks) {
        if (type !== 'avro') continue;
        const content = await file.read(contentOffset, contentLength);
        for (const entry of parsing(file.name, 'an archived instant', () =>
          entriesIn(content, header.schema),
        )) {
          if ((entry.actionState ?? 'COMPLETED') !== 'COMPLETED') continue;
          const archived = { time: entry.commitTime, action: entry.actionType };
          yield withCommits && isWrite(archived) ? { ...archived, commit: commitOf(entry) } : archived;
        }
      }
    } finally {
      await file.close();
    }
  }
}

function entriesIn(content: Buffer, schema = ''): LogEntry[] {
  const type = avroTypeOf(schema, 'number');
  const entries: LogEntry[] = [];
  for (let at = 8, left = content.readInt32BE(4); left > 0; left--) {
    const end = at + 4 + content.readUInt32BE(at);
    entries.push(type.fromBuffer(content.subarray(at + 4, end)) as LogEntry);
    at = end;
  }
  return entries;
}
