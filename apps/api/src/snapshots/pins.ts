import { setTimeout as sleep } from 'node:timers/promises';
import { newJobSchema } from '@laketender/contracts/job-requests';
import type { Job } from '@laketender/contracts/jobs';
import { whyNoJobs } from '@laketender/policy/holds';
import type { PinKey } from '@laketender/store/repositories/snapshot-pin-repository';
import { toTableSettings } from '@laketender/store/rows/conversions';
import { Store } from '@laketender/store/store';
import { readSavepoint } from '@laketender/table-format/instants/savepoint-metadata';
import {
  ConflictException,
  Injectable,
  ServiceUnavailableException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { TableReader } from '../contents/table-reader.ts';
import { JobsService } from '../jobs/jobs.service.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';

/** Only a savepoint with this comment is ever deleted because no snapshot needs it. */
const COMMENT = 'Pins snapshot views, and is deleted after the last of them.';
/**
 * The timeout is long because a table runs one job at a time, so a savepoint may have to wait for a
 * compaction.
 */
const PINNING_TIMEOUT_MS = 30 * 60_000;
const RELEASE_RETRY_MS = 60_000;
const WORKER_WAIT_MS = 5000;
const POLL_MS = 200;

interface PinnedTable {
  id: string;
  pool: string;
}

/**
 * Manages the savepoints that keep snapshots' files. Jobs create and delete them, under the writers' lock.
 */
@Injectable()
export class Pins {
  constructor(
    private readonly store: Store,
    private readonly jobs: JobsService,
    private readonly reader: TableReader,
    private readonly shutdown: Shutdown,
  ) {}

  /**
   * Creates savepoints of these instants, and waits for them. The snapshot that needs them must already be
   * stored.
   */
  async create(table: PinnedTable, instants: string[], requestedBy: string): Promise<void> {
    await this.awaitWorker(table.pool);
    const deadline = performance.now() + PINNING_TIMEOUT_MS;
    const { snapshotPins } = this.store;
    await this.until(deadline, async () => !(await snapshotPins.isReleasingAny(table.id, instants)));
    await snapshotPins.add(table.id, instants);
    for (const instant of instants) {
      const { id } = await this.submit(
        table,
        { service: 'savepoint', instant, comment: COMMENT },
        requestedBy,
        'A snapshot needs it.',
      );
      let job: Job | undefined;
      await this.until(deadline, async () => (job = await this.jobs.get(id)).finishedAt !== null);
      if ((await this.commentOn(table.id, instant)) === undefined)
        throw new UnprocessableEntityException(
          `The snapshot needs a savepoint of ${instant}, and got none. ${job?.reason}`,
        );
    }
  }

  /** Takes the next step towards deleting each savepoint that no snapshot needs any more. */
  async release(onError: (error: unknown) => void): Promise<void> {
    for (const key of await this.store.snapshotPins.unused()) await this.releaseOne(key).catch(onError);
  }

  private async releaseOne(key: PinKey): Promise<void> {
    const { tableId, instant } = key;
    const now = new Date();
    // A savepoint that no job can delete for now stays available to new snapshots.
    const pin = await this.store.transaction((tx) =>
      tx.snapshotPins.beginRelease(
        key,
        now,
        (table) => !whyNoJobs(toTableSettings(table), 'savepoint-deletion'),
      ),
    );
    if (!pin) return;
    const { snapshotPins } = this.store;
    if ((await this.commentOn(tableId, instant)) !== COMMENT) await snapshotPins.delete(key);
    else if (pin.releaseAt <= now) {
      await snapshotPins.setReleaseTime(key, new Date(now.getTime() + RELEASE_RETRY_MS));
      await this.submit(
        pin.table,
        { service: 'savepoint-deletion', instant },
        'snapshots',
        'No snapshot needs it any more.',
      );
    }
  }

  private submit(
    table: PinnedTable,
    request: object,
    requestedBy: string,
    reason: string,
  ): Promise<{ id: string }> {
    return this.store.jobs.submit(table, { request: newJobSchema.parse(request), requestedBy, reason });
  }

  /** Returns the comment of the savepoint at this time, or undefined if there is no such savepoint. */
  private commentOn(tableId: string, time: string): Promise<string | undefined> {
    return this.reader.withTable(tableId, async (table) => {
      const instant = table.timeline.instantAt(time, 'savepoint');
      return instant?.state === 'completed' ? (await readSavepoint(table, instant)).comment : undefined;
    });
  }

  /**
   * Waits briefly for the pool to have a worker, since one may be just starting, and throws if none appears.
   */
  private async awaitWorker(pool: string): Promise<void> {
    for (
      const deadline = performance.now() + WORKER_WAIT_MS;
      !(await this.jobs.servedPools()).has(pool);
      await sleep(POLL_MS)
    )
      if (performance.now() > deadline)
        throw new ConflictException(
          `A snapshot is pinned by a job, and the pool ${pool} has no worker that takes jobs.`,
        );
  }

  private async until(deadline: number, condition: () => Promise<boolean>): Promise<void> {
    while (!(await condition())) {
      if (performance.now() > deadline || this.shutdown.signal.aborted)
        throw new ServiceUnavailableException(
          "The snapshot's savepoints were not made in time. The table's jobs say why.",
        );
      await sleep(POLL_MS);
    }
  }
}
