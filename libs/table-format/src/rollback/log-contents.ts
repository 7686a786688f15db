import { joinPath, withFile, type Storage } from '@laketender/storage/storage';
import type { DataFile } from '../instants/rollback-files.ts';
import { scanLogFile } from '../log/log-block.ts';

/** The instants whose blocks a log file holds. */
export interface LogContents {
  /** The instants that wrote blocks to the log. A torn block counts too, if its header is intact. */
  written: Set<string>;
  /** The instants that the log's rollback blocks cancel. */
  cancelled: Set<string>;
  hasNamelessBlock: boolean;
}

/**
 * Reads the block headers of logs. Each log is read only once unless it grows, so that a second scan under
 * the lock is short.
 */
export class LogScanner {
  private readonly storage: Storage;
  private readonly known = new Map<string, LogContents>();

  constructor(storage: Storage) {
    this.storage = storage;
  }

  async contentsOf({ partition, name, size }: DataFile): Promise<LogContents> {
    const path = joinPath(partition, name);
    const key = `${size} ${path}`;
    const contents = this.known.get(key) ?? (await this.scan(path));
    this.known.set(key, contents);
    return contents;
  }

  private async scan(path: string): Promise<LogContents> {
    const { blocks, torn } = await withFile(this.storage, path, scanLogFile);
    const written = [...blocks.filter(({ type }) => type !== 'command').map(({ header }) => header), ...torn];
    return {
      written: new Set(written.flatMap(({ instant }) => instant ?? [])),
      cancelled: new Set(
        blocks.flatMap(({ type, header }) => (type === 'command' && header.targetInstant) || []),
      ),
      hasNamelessBlock: torn.some(({ instant }) => instant === undefined),
    };
  }
}
