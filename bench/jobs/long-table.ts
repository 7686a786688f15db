import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { readContainer, writeContainer } from '@laketender/table-format/avro/container';
import { baseFileName, logFileName } from '@laketender/table-format/file-group/file-name';
import { METADATA_FOLDER } from '@laketender/table-format/metadata-table/metadata-table';
import { openTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata, WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import { completedActionOf } from '@laketender/table-format/timeline/instant';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import avro from 'avsc';

const PARTITIONS = 1000;
const GROUPS_PER_PARTITION = 10;
const PARTITIONS_PER_COMMIT = 2;
export const FILES_PER_COMMIT = GROUPS_PER_PARTITION * PARTITIONS_PER_COMMIT;
const FILE_BYTES = 4096;
const COMMIT_EVERY_MS = 2000;
/** Hudi's default for `hoodie.metadata.compact.max.delta.commits`. */
const METADATA_COMPACTS_AFTER = 10;
const TIMELINE = '.hoodie/timeline';

/**
 * Continues a merge-on-read table of version 9 that Hudi wrote, as a writer that never archives would. Each commit
 * is Hudi's last one with other files in it. Data files and the metadata table's instants have names and no
 * content, since no observation reads them.
 */
export class LongTable {
  private readonly schema: object;
  private readonly record: CommitMetadata;
  private readonly fileIds = new Map<string, string[]>();
  private clockMs: number;
  private commits = 0;

  private constructor(
    readonly path: string,
    lastCommit: string,
    newestTime: string,
  ) {
    const header = avro.extractFileHeader(lastCommit) as unknown as { meta: Record<string, object> };
    this.schema = header.meta['avro.schema'] ?? {};
    this.record = readContainer(fs.readFileSync(lastCommit), lastCommit) as CommitMetadata;
    this.clockMs = wallTimeOf(newestTime);
  }

  static async from(path: string): Promise<LongTable> {
    const { timeline } = await openTable(path);
    const last = timeline.completedWrites.at(-1);
    if (!last) throw new Error(`${path} has no commit.`);
    return new LongTable(path, join(path, timeline.pathOf(last)), last.completionTime ?? last.time);
  }

  /** Writes a file to each group of the next partitions: a base file if they are new, and otherwise a log. */
  commit(): string {
    const startMs = (this.clockMs += COMMIT_EVERY_MS);
    const time = instantTimeOf(startMs);
    const partitionToWriteStats: CommitMetadata['partitionToWriteStats'] = {};
    for (let n = 0; n < PARTITIONS_PER_COMMIT; n++) {
      const partition = `region-${(this.commits * PARTITIONS_PER_COMMIT + n) % PARTITIONS}`;
      partitionToWriteStats[partition] = this.writeTo(partition, time);
    }
    const metadataTimeline = join(METADATA_FOLDER, TIMELINE);
    if (this.commits++ % METADATA_COMPACTS_AFTER === 0)
      this.addInstant(metadataTimeline, startMs - COMMIT_EVERY_MS / 2, 'compaction', Buffer.alloc(0));
    this.addInstant(metadataTimeline, startMs, 'deltacommit', Buffer.alloc(0));
    const content = writeContainer(this.schema, { ...this.record, partitionToWriteStats });
    this.addInstant(TIMELINE, startMs, 'deltacommit', content);
    return time;
  }

  private writeTo(partition: string, time: string): WriteStat[] {
    const known = this.fileIds.get(partition);
    const fileIds = known ?? Array.from({ length: GROUPS_PER_PARTITION }, () => `${randomUUID()}-0`);
    if (!known) {
      this.fileIds.set(partition, fileIds);
      fs.mkdirSync(join(this.path, partition));
      const marker = join(this.path, partition, '.hoodie_partition_metadata');
      fs.writeFileSync(marker, `commitTime=${time}\npartitionDepth=1\n`);
    }
    const [model] = Object.values(this.record.partitionToWriteStats).flat();
    return fileIds.map((fileId) => {
      const name = known ? logFileName(fileId, time, 1, '0-1-1') : baseFileName(fileId, '0-1-1', time);
      const file = fs.openSync(join(this.path, partition, name), 'w');
      fs.ftruncateSync(file, FILE_BYTES);
      fs.closeSync(file);
      const size = { totalWriteBytes: FILE_BYTES, fileSizeInBytes: FILE_BYTES };
      const logFiles = known ? [name] : null;
      return { ...model, ...size, fileId, partitionPath: partition, path: `${partition}/${name}`, logFiles };
    });
  }

  /** Each file is dated as its name says, and appears whole. */
  private addInstant(folder: string, startMs: number, action: string, content: Buffer): void {
    const endMs = startMs + COMMIT_EVERY_MS / 4;
    const [time, end] = [instantTimeOf(startMs), instantTimeOf(endMs)];
    const write = (name: string, atMs: number, bytes: Buffer | string): string => {
      const file = join(this.path, folder, name);
      fs.writeFileSync(file, bytes);
      fs.utimesSync(file, atMs / 1000, atMs / 1000);
      return file;
    };
    for (const state of ['requested', 'inflight']) write(`${time}.${action}.${state}`, startMs, '');
    const completed = join(this.path, folder, `${time}_${end}.${completedActionOf(action)}`);
    fs.renameSync(write('.draft', endMs, content), completed);
  }
}
