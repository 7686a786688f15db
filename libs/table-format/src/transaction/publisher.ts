import { basename, join } from 'node:path';
import { LaketenderError } from '@laketender/common/errors';
import { writeInOrder } from '@laketender/storage/batches';
import { joinPath, type Staging, type WritableStorage } from '@laketender/storage/storage';
import { parseBaseFileName } from '../file-group/file-name.ts';
import { markerPathOf, type MarkerKind } from '../file-group/markers.ts';
import { isOutputOf } from './attempt-files.ts';
import { withFence, type Fence } from './fence.ts';

/** The right to publish files for one attempt, as plain data. It lasts for as long as the attempt's fence. */
export interface AttemptTicket {
  /** The service's name in messages. */
  name: string;
  time: string;
  /** The fence's folder. */
  fence: string;
  /** The partitions that a rollback of the attempt searches. */
  partitions: string[];
  /** Null for a service that writes no base files. */
  marker: MarkerKind | null;
}

/** Moves an attempt's files into the table, behind the attempt's fence. */
export class Publisher {
  /** The paths of the files that were published. */
  readonly published = new Set<string>();

  constructor(
    readonly ticket: AttemptTicket,
    private readonly fence: Fence,
    readonly staging: Staging,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Opens a publisher for an attempt that another process has begun. The caller must close its `staging`. */
  static async join(table: WritableStorage, ticket: AttemptTicket, signal?: AbortSignal): Promise<Publisher> {
    const fence = { folder: ticket.fence, storage: table.fencedBy(ticket.fence) };
    return new Publisher(ticket, fence, await fence.storage.openStaging(), signal);
  }

  /**
   * The local path at which to write a file. Whatever is left there is deleted when the attempt ends. Never
   * create this path's folder: it is missing only when the attempt has been taken over.
   */
  stagingPath(name: string): string {
    return join(this.staging.folder, name);
  }

  /**
   * Moves a file from its staging path into the table, where it counts only once the attempt commits. It
   * replaces any file that the attempt has published under that name.
   */
  async publish(partition: string, fileName: string, stagedFile: string): Promise<void> {
    const { name, time, partitions, marker } = this.ticket;
    const { storage } = this.fence;
    const path = joinPath(partition, fileName);
    // A rollback finds files by their partition and instant time, and the fence protects only a file that is
    // in the staging folder.
    const isOurs = partitions.includes(partition) && isOutputOf(time, fileName);
    if (
      !marker ||
      !isOurs ||
      fileName.includes('/') ||
      stagedFile !== this.stagingPath(basename(stagedFile))
    ) {
      throw new LaketenderError(`${storage.describe(path)} is not a file that the ${name} ${time} staged.`);
    }
    this.signal?.throwIfAborted();
    const writes = [
      {
        path: markerPathOf(time, path, parseBaseFileName(fileName) ? marker : 'CREATE'),
        bytes: Buffer.alloc(0),
      },
      { path, stagedFile },
    ];
    await this.fenced(() => writeInOrder(storage, writes, this.signal));
    this.published.add(path);
  }

  /** Runs `work`, and reports its failure as a takeover if the attempt's fence is gone. */
  fenced<T>(work: () => Promise<T>): Promise<T> {
    return withFence(this.fence, `the ${this.ticket.name} ${this.ticket.time}`, work);
  }
}
