import { readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Planner } from '@laketender/services/clustering/plan';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { expect } from 'vitest';
import { put, SHARED, timelineOf } from '../../libs/services/test/undone-tables.ts';
import { dyingStorage } from '../dying-storage.ts';
import { clusterTable } from '../services.ts';
import { planBacklog, sessionAt } from '../stand-in-service.ts';

// The means by which a table is made sick. Each case's `make` takes a merge-on-read table of Hudi's with a metadata
// table, five writes or more, and logs that delete rows, and gives what the operator would declare.

export const PROPERTIES = '.hoodie/hoodie.properties';

/** Dates every file of a table back. The odd minutes keep that from looking like a time zone. */
export function age(path, hours) {
  for (const file of readdirSync(path, { recursive: true }))
    utimesSync(join(path, file), hoursAgo(hours), hoursAgo(hours));
}

export function hoursAgo(hours) {
  return new Date(Date.now() - hours * 3_600_000 - (hours > 0 ? 7 * 60_000 : 0));
}

export function editProperties(path, edit) {
  writeFileSync(join(path, PROPERTIES), edit(readFileSync(join(path, PROPERTIES), 'latin1')), 'latin1');
}

export async function nextTime(path) {
  return instantTimeOf(wallTimeOf((await timelineOf(path)).newestTime) + 1);
}

export async function emptyPlan(path, action) {
  const file = (await timelineOf(path)).layout.pendingPath(await nextTime(path), action, 'requested');
  put(path, file, '', hoursAgo(1));
}

/** Runs a service that dies at the first change that matches, and takes away the lock that it leaves. */
export async function dying(path, service, options, point) {
  const storage = dyingStorage(path, (change) => point.test(change));
  await expect(service(path, { ...SHARED, ...options, storage })).rejects.toThrow('killed');
  rmSync(join(path, '.hoodie/lock'), { force: true });
}

export async function logged(path) {
  const slices = await latestSlices(await openTable(path));
  const slice = slices.find(({ baseFile, logFiles }) => baseFile && logFiles.length > 1);
  const at = ({ name }) => join(path, slice.partition, name);
  return { ...slice, base: at(slice.baseFile), logs: slice.logFiles.map(at) };
}

export async function planCompaction(path, edit = (plan) => plan) {
  return (await sessionAt(path)).schedule(COMPACTION, async (table) => edit(await planBacklog(table)));
}

/** A plan that claims every file group, as a writer's does. */
export async function planClustering(path) {
  const session = await sessionAt(path);
  const planner = new Planner({}, { layout: 'linear', columns: [] }, session.clock);
  return session.schedule(CLUSTERING, async (table) => {
    const slices = await latestSlices(table);
    return planner.planFor(
      slices.map((slice) => ({ partition: slice.partition, slices: [slice], outputs: 1 })),
    );
  });
}

/** Each sorts in another way, and so rewrites every file. */
export async function cluster(path, times) {
  for (let round = 0; round < times; round++) {
    const { status } = await clusterTable(path, {
      ...SHARED,
      sortBy: round % 2 ? ['id'] : ['ts', 'id'],
    });
    expect(status).toBe('done');
  }
}
