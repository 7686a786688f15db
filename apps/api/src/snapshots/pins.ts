import { setTimeout as sleep } from 'node:timers/promises';
import { newJobSchema } from '@laketender/contracts/job-requests';
import type { Job } from '@laketender/contracts/jobs';
import { whyNoJobs } from '@laketender/policy/holds';
import type { Prisma } from '@laketender/store/models';
import { toTableSettings } from '@laketender/store/rows';
import { Store } from '@laketender/store/store';
import { readSavepoint } from '@laketender/table-format/instants/savepoint-metadata';
import {
  ConflictException,
  Injectable,
  ServiceUnavailableException,
  UnprocessableEntityException,
} from '@nestjs/common';
import { TableViews } from '../contents/table-views.ts';
import { JobsService } from '../jobs/jobs.service.ts';
import { Shutdown } from '../lifecycle/shutdown.ts';

/** Only a savepoint with this comment is ever deleted because no snapshot needs it. */
const COMMENT = 'Pins snapshot views, and is deleted after the last of them.';
const SERVICES = ['savepoint', 'savepoint-deletion'];
/**
 * The timeout is long because a table runs one job at a time, so a savepoint may have to wait for a
 * compaction.
 */
const PINNING_TIMEOUT_MS = 30 * 60_000;
const RELEASE_AGAIN_MS = 60_000;
const WORKER_WAIT_MS = 5000;
const POLL_MS = 200;

interface Owner {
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
    private readonly views: TableViews,
    private readonly shutdown: Shutdown,
  ) {}

  /**
   * Runs `work` in a transaction that locks the table's row. A snapshot stored that way is seen by every
   * later `release`.
   */
  inTurn<T>(tableId: string, work: (tx: Prisma.TransactionClient) => Promise<T>): Promise<T> {
    return this.store.transaction(async ({ db }) => {
      await db.$executeRaw`SELECT FROM tables WHERE id = ${tableId}::uuid FOR NO KEY UPDATE`;
      return work(db);
    });
  }

  /**
   * Creates savepoints of these instants, and waits for them. The snapshot that needs them must already be
   * stored.
   */
  async hold(table: Owner, instants: string[], requestedBy: string): Promise<void> {
    await this.awaitWorker(table.pool);
    const deadline = performance.now() + PINNING_TIMEOUT_MS;
    const { snapshotPin } = this.store.db;
    const leaving = { tableId: table.id, instant: { in: instants }, releaseAt: { not: null } };
    await this.until(deadline, async () => (await snapshotPin.count({ where: leaving })) === 0);
    await snapshotPin.createMany({
      data: instants.map((instant) => ({ tableId: table.id, instant })),
      skipDuplicates: true,
    });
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
    const unused = await this.store.db.$queryRaw<{ tableId: string; instant: string }[]>`
      SELECT "tableId", instant FROM snapshot_pins pin
      WHERE ("releaseAt" IS NOT NULL OR NOT EXISTS (
          SELECT FROM snapshots WHERE "tableId" = pin."tableId" AND pin.instant = ANY (savepoints)))
        AND NOT EXISTS (
          SELECT FROM jobs WHERE "tableId" = pin."tableId" AND service = ANY (${SERVICES}::text[]) AND state IN ('queued', 'running'))`;
    for (const { tableId, instant } of unused) await this.releaseOne(tableId, instant).catch(onError);
  }

  private async releaseOne(tableId: string, instant: string): Promise<void> {
    const [where, now] = [{ tableId_instant: { tableId, instant } }, new Date()];
    const pin = await this.inTurn(tableId, async (tx) => {
      const found = await tx.snapshotPin.findUnique({
        where,
        include: { table: { select: { id: true, pool: true, lock: true, writer: true, paused: true } } },
      });
      if (!found || found.releaseAt) return found;
      const isNeeded = (await tx.snapshot.count({ where: { tableId, savepoints: { has: instant } } })) > 0;
      // A savepoint that no job can delete for now stays available to new snapshots.
      if (isNeeded || whyNoJobs(toTableSettings(found.table), 'savepoint-deletion')) return null;
      return { ...found, ...(await tx.snapshotPin.update({ where, data: { releaseAt: now } })) };
    });
    if (!pin?.releaseAt) return;
    const { snapshotPin } = this.store.db;
    if ((await this.commentOn(tableId, instant)) !== COMMENT)
      await snapshotPin.deleteMany({ where: { tableId, instant } });
    else if (pin.releaseAt <= now) {
      await snapshotPin.update({ where, data: { releaseAt: new Date(now.getTime() + RELEASE_AGAIN_MS) } });
      await this.submit(
        pin.table,
        { service: 'savepoint-deletion', instant },
        'snapshots',
        'No snapshot needs it any more.',
      );
    }
  }

  private submit(
    table: Owner,
    request: object,
    requestedBy: string,
    reason: string,
  ): Promise<{ id: string }> {
    return this.store.jobs.submit(table, { request: newJobSchema.parse(request), requestedBy, reason });
  }

  /** Returns the comment of the savepoint at this time, or undefined if there is no such savepoint. */
  private commentOn(tableId: string, time: string): Promise<string | undefined> {
    return this.views.withTable(tableId, async (table) => {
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

  private async until(deadline: number, holds: () => Promise<boolean>): Promise<void> {
    while (!(await holds())) {
      if (performance.now() > deadline || this.shutdown.signal.aborted)
        throw new ServiceUnavailableException(
          "The snapshot's savepoints were not made in time. The table's jobs say why.",
        );
      await sleep(POLL_MS);
    }
  }
}
