import { scanLogFile } from '../log/log-block.ts';
import { joinPath, withFile, type Storage } from '../storage/storage.ts';
import type { DataFile } from './remains.ts';

/** Whose blocks a log holds. */
export interface LogContents {
  /** Torn blocks count too, if their header is left. */
  written: Set<string>;
  /** The targets of its rollback blocks. */
  cancelled: Set<string>;
  hasNamelessBlock: boolean;
}

/** Reads block headers, and each log only once unless it grows, so that a second look under the lock is short. */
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
