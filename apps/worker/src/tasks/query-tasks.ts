import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { Payload } from '@laketender/contracts/process-protocol';
import type { QueryOrder, QueryResult, QuerySource } from '@laketender/contracts/query-work';
import { endUnless, type Task, type TaskHandler } from '@laketender/store/tasks/task';
import { withTimeLimit } from '../process/attempt-outcome.ts';
import type { OrderEnding } from '../process/child-process.ts';
import { Catalog, ForbiddenError } from './catalog.ts';
import type { WorkerContext } from './context.ts';
import { Projections } from './projections.ts';
import { SilentStorageError } from './storage-watch.ts';

const DEFAULT_MEMORY_BYTES = 2 ** 30;

const CAUSES = [
  [ForbiddenError, 'forbidden'],
  [SilentStorageError, 'fault'],
  [LaketenderError, 'refused'],
] as const;

/** Queries have their own slots and processes, which no job uses. */
export function queryTasks(context: WorkerContext): TaskHandler {
  const { querySlots, leaseMs } = context;
  return {
    kind: 'query',
    slots: querySlots,
    leaseMs,
    finishesOnShutdown: true,
    run: (task) => answer(task, context),
  };
}

async function answer(task: Task, context: WorkerContext): Promise<void> {
  const { store, roots, storage, querySeconds, timeLimitSeconds } = context;
  const id = task.subject;
  const order = await store.queries.start(id, task.holder);
  if (!order) return;
  const ended = endUnless(task, () => store.queries.isWanted(id));
  const catalog = new Catalog(store, roots, storage);
  const projections = new Projections(store, roots);
  const start = performance.now();

  const seconds = 'principal' in order ? querySeconds : timeLimitSeconds;
  const result = await withTimeLimit(seconds, (overdue) =>
    storage.unlessHung(catalog.paths, async (hung): Promise<QueryResult> => {
      const ending = await runInProcess(order, { catalog, projections }, context, [ended, overdue, hung]);
      if ('result' in ending) return ending.result;
      if (overdue.aborted)
        return {
          kind: 'error',
          cause: 'limit',
          message: `The query ran past its time limit of ${seconds} s.`,
        };
      throw new Error(
        ended.aborted
          ? 'Its worker was stopped. Ask again.'
          : 'The process of the query died, as happens when memory runs out.',
      );
    }),
  ).catch(resultOfError);

  const ms = performance.now() - start;
  if (result.kind === 'sql') result.verdicts.unshift(...projections.withheld);
  await store.queries.finish(id, { result, read: catalog.read });
  if (result.kind === 'sql') await projections.account(result, ms);
}

async function runInProcess(
  order: QueryOrder,
  { catalog, projections }: { catalog: Catalog; projections: Projections },
  { roots, processes, memoryBytes = DEFAULT_MEMORY_BYTES, log }: WorkerContext,
  killers: AbortSignal[],
): Promise<OrderEnding<'query'>> {
  const table = order.kind === 'sql' || !order.tableId ? undefined : await catalog.placeOf(order.tableId);
  if (order.kind === 'export') catalog.paths.push(order.path);
  const checked = order.kind === 'export' ? { ...order, path: await roots.resolveTable(order.path) } : order;
  const lookUp = async (names: string[]): Promise<Payload<'query', 'answer'>> => {
    const sources: (QuerySource | null)[] = [];
    const standIn = order.kind === 'sql' ? order.standIn : undefined;
    for (const name of names)
      sources.push('principal' in order ? await catalog.lookUp(name, order.principal, standIn) : null);
    const mayRewrite =
      order.kind === 'sql' && order.useProjections && catalog.read.every(({ kind }) => kind === 'table');
    return {
      sources,
      offers: mayRewrite ? await projections.offersFor(catalog.tableIds, order.principal) : [],
    };
  };
  return processes.query.run(
    'query',
    { order: checked, table, memoryBytes },
    {
      stops: killers.map((signal) => ({ signal, graceMs: 0 })),
      answer: lookUp,
      log: (line) => log.warn(line),
    },
  );
}

function resultOfError(error: unknown): QueryResult {
  return {
    kind: 'error',
    cause: CAUSES.find(([kind]) => error instanceof kind)?.[1] ?? 'fault',
    message: messageOf(error),
  };
}
