import { LaketenderError } from '@laketender/common/errors';
import { withLogFields } from '@laketender/common/log';
import {
  refreshOrderSchema,
  releaseSchema,
  type RefreshOrder,
  type SourceRenames,
} from '@laketender/contracts/derived-work';
import { teamsSchema } from '@laketender/contracts/tokens';
import { writerSchema } from '@laketender/contracts/writers';
import type { ClaimedRefresh } from '@laketender/store/repositories/refresh-repository';
import { endUnless, type Task, type TaskHandler } from '@laketender/store/tasks/task';
import { attemptInProcess, withTimeLimit } from '../process/attempt-outcome.ts';
import { outcomeOfError } from '../process/error-outcome.ts';
import type { WorkerContext } from './context.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';
import { writablePlaceOf } from './writable-place.ts';

/** Refreshes projections and the steps of pipelines, in the worker's job processes. */
export function refreshTasks(context: WorkerContext): TaskHandler {
  const { pool, refreshSlots, leaseMs } = context;
  return {
    kind: 'refresh',
    target: pool,
    slots: refreshSlots,
    leaseMs,
    run: (task) => withLogFields({ pool }, () => refresh(task, context)),
  };
}

async function refresh(task: Task, context: WorkerContext): Promise<void> {
  const { store, storage, processes, timeLimitSeconds, log } = context;
  const run = await store.refreshes.start(task.subject, task.holder);
  if (!run) return;
  const outputFilter = await MaskedOutputFilter.about(run.tableId, context);
  const stopping = endUnless(task, () => store.refreshes.isCurrent(run));

  const outcome = await withTimeLimit(timeLimitSeconds, async (overdue) => {
    checkTeamsOf(run);
    const paths = [run, ...run.sources].map(({ table }) => table.path);
    await storage.require(paths);
    const controls = { stopping, overdue, log: (line: string) => log.warn(outputFilter.forLog(line)) };
    const attempt = async () =>
      attemptInProcess(processes.job, 'refresh', await orderOf(run, context), controls, (found) =>
        recordRenames(found, run, context),
      );
    return storage.during(paths, attempt, task.setStalled);
  }).catch(outcomeOfError);

  if (!outcome.refresh && outcome.kind !== 'interrupted')
    log[outcome.kind === 'failed' ? 'error' : 'info'](
      `The ${run.kind} ${run.table.name} was not refreshed. ${outputFilter.forLog(outcome.reason)}`,
    );
  await store.refreshes.settle(run, outcome);
}

async function orderOf(
  { kind, sql, table, sources, release, rebuildAsked }: ClaimedRefresh,
  { roots, memoryBytes }: WorkerContext,
): Promise<RefreshOrder> {
  const points = releaseSchema.parse(release ?? {});
  const places = sources.map(async ({ name, tableId, table: source }) => {
    const writer = writerSchema.parse(source.writer);
    const location = await roots.resolveTable(source.path);
    return { name, location, timezone: writer.timezone, release: writer.release, until: points[tableId] };
  });
  const sourcePlaces = await Promise.all(places);
  const place = await writablePlaceOf(table, roots);
  return refreshOrderSchema.parse({
    kind,
    sql,
    sources: sourcePlaces,
    rebuilds: rebuildAsked !== null,
    memoryBytes,
    ...place,
  });
}

async function recordRenames(
  { source, renames }: SourceRenames,
  { sources }: ClaimedRefresh,
  { store }: WorkerContext,
): Promise<null> {
  for (const { name, tableId } of sources)
    if (name === source) await store.masks.recordRenames(tableId, renames);
  return null;
}

/**
 * Throws if the SQL's author was confined to teams, and a source has since moved to another team. The refresh
 * must not go on copying that source.
 */
function checkTeamsOf({ teams: stored, table, sources }: ClaimedRefresh): void {
  const teams = teamsSchema.nullable().parse(stored);
  const isOpen = (owner: string | null) => owner === table.owner || teams?.some((team) => team === owner);
  const lost = teams && sources.find((source) => !isOpen(source.table.owner));
  if (lost)
    throw new LaketenderError(
      `Its source ${lost.name} has left the teams of whoever wrote its SQL. Give both tables one owner, or have someone who may read both save the SQL again.`,
    );
}
