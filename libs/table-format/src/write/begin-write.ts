import { randomUUID } from 'node:crypto';
import { LaketenderError } from '@laketender/common/errors';
import { pause } from '@laketender/common/pause';
import { readOwnedFile } from '@laketender/locks/owned-file';
import { encodeOwner } from '@laketender/locks/owner';
import { markerFolderOf } from '../file-group/markers.ts';
import { LivenessWatch } from '../rollback/liveness.ts';
import { rollBackTarget } from '../rollback/roll-back-target.ts';
import { RollbackFileFinder } from '../rollback/rollback-file-finder.ts';
import { pendingRollbacksOf, rollbackTargetAt, type RollbackTarget } from '../rollback/targets.ts';
import { deleteMarkersAndHeartbeat } from '../rollback/undo.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from '../timeline/heartbeat.ts';
import type { ServiceContext } from '../transaction/context.ts';
import { createFence, isFenceName } from '../transaction/fence.ts';
import { exclusively, type LockedTable } from '../transaction/locked-table.ts';
import type { ServiceKind } from '../transaction/service-kind.ts';
import { refuseExpressionIndex } from './writable.ts';
import { WriteAttempt } from './write-attempt.ts';

const INGESTIONS = ['commit', 'deltacommit'];

/**
 * Begins a write. Laketender's writes to a table take turns, so none of them conflicts with another. A caller
 * that holds the lock passes its `token`.
 */
export async function beginWrite(
  context: ServiceContext,
  token: string = randomUUID(),
): Promise<WriteAttempt> {
  refuseExpressionIndex(context.table);
  const fileFinder = new RollbackFileFinder(context.storage);
  const watch = new LivenessWatch(fileFinder, { timing: context.timing, lock: { provider: 'none' } });
  const whoIsWriting = async (table: HudiTable): Promise<string | null> => {
    for (const target of await ownPendingWrites(table)) {
      const liveness = await watch.livenessOf(table, target);
      if (liveness.state === 'alive') return `the write ${target.time}: ${liveness.why}`;
    }
    return null;
  };
  for (let announced = ''; ; await pause(context.timing.pollMs, context.signal)) {
    // The first check is without the lock, so that our waiting does not hold up the writers.
    const begun =
      (await whoIsWriting(await reloadTable(context.table))) ??
      (await exclusively(context, 'the start of a write', async (locked) => {
        const who = await whoIsWriting(locked.table);
        if (who !== null) return who;
        for (const target of await ownPendingWrites(locked.table)) {
          context.onProgress(`Rolling back the dead write ${target.time}`);
          await rollBackTarget({ ...locked, table: await reloadTable(locked.table) }, target, fileFinder);
        }
        return request(context, locked, token);
      }));
    if (typeof begun !== 'string') return begun;
    if (begun !== announced) context.onProgress(`Waiting for ${begun}`);
    announced = begun;
  }
}

/** Returns Laketender's own pending writes, and the writes whose rollback it began and did not finish. */
async function ownPendingWrites(table: HudiTable): Promise<RollbackTarget[]> {
  const times = new Set<string>();
  for (const { time, action } of table.timeline.pendingWrites)
    if (INGESTIONS.includes(action) && (await isOurs(table, time))) times.add(time);
  for (const { target, plannedBy } of await pendingRollbacksOf(table))
    if (plannedBy === 'laketender' && INGESTIONS.includes(target.action)) times.add(target.commitTime);
  const targets = await Promise.all([...times].map((time) => rollbackTargetAt(table, time)));
  return targets.filter((target) => target !== null).filter(({ instant }) => instant?.state !== 'completed');
}

async function isOurs({ storage }: HudiTable, time: string): Promise<boolean> {
  const heartbeat = await readOwnedFile(storage, heartbeatPathOf(time));
  return Boolean(heartbeat?.owner) || (await storage.listNames(markerFolderOf(time))).some(isFenceName);
}

/**
 * Requests a new write. The heartbeat is written first, so the instant is never pending without a sign that
 * it is Laketender's.
 */
async function request(context: ServiceContext, locked: LockedTable, token: string): Promise<WriteAttempt> {
  const table = await reloadTable(locked.table);
  const { layout, instants, newestTime } = table.timeline;
  for (const time of await table.storage.listNames(HEARTBEAT_FOLDER)) {
    const isOrphan = /^\d+$/.test(time) && !instants.some((instant) => instant.time === time);
    if (isOrphan && (await isOurs(table, time))) await deleteMarkersAndHeartbeat(locked.storage, time);
  }
  const time = locked.newInstantTime(newestTime);
  const kind = writeKindOf(table);
  context.signal?.throwIfAborted();
  await locked.storage.write(heartbeatPathOf(time), encodeOwner(token));
  const fence = await createFence(context.storage, markerFolderOf(time), token);
  const path = layout.pendingPath(time, kind.actionIn(layout), 'requested');
  await locked.verify();
  if (!(await locked.storage.create(path, Buffer.alloc(0))))
    throw new LaketenderError(
      `${table.storage.describe(path)} was written by someone who does not hold the lock.`,
    );
  const staging = await fence.storage.openStaging();
  return new WriteAttempt(context, { kind, time, token, fence, staging, partitions: [] }, table);
}

function writeKindOf({ config }: HudiTable): ServiceKind {
  return {
    name: 'write',
    actionIn: () => (config.type === 'MERGE_ON_READ' ? 'deltacommit' : 'commit'),
    encodePlan: () => Buffer.alloc(0),
    output: { marker: 'CREATE', partitionsOf: () => Promise.resolve([]) },
  };
}
