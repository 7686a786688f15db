import { rm } from 'node:fs/promises';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { QueryMessage, QueryOrder, QueryResult, QuerySource } from '@laketender/contracts/query-work';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { repeat } from '@laketender/store/loop';
import { QUERY_QUEUE } from '@laketender/store/query-repository';
import type { Consumer } from '@laketender/store/queues';
import { SilentStorageError, type StorageWatch } from '../storage-watch.ts';
import type { WorkerOptions } from '../worker.ts';
import { Catalog, ForbiddenError } from './catalog.ts';
import { Projections } from './projections.ts';
import { QueryChild } from './query-child.ts';

const RENEW_EVERY_MS = 500;
const IDLE_MS = 10 * 60_000;
const DEFAULT_MEMORY_BYTES = 2 ** 30;

class OverdueError extends Error {}

const CAUSES = [
  [OverdueError, 'limit'],
  [ForbiddenError, 'forbidden'],
  [SilentStorageError, 'fault'],
  [LaketenderError, 'refused'],
] as const;

/** Runs a worker's share of the queries. Queries have their own queue and processes, which no job uses. */
export class QuerySlots {
  private consumer: Consumer | undefined;
  private folder: Promise<string> | undefined;
  private readonly idle: { child: QueryChild; since: number }[] = [];
  private readonly closing: Promise<void>[] = [];
  private readonly stopping = new AbortController();

  constructor(
    private readonly options: WorkerOptions,
    private readonly storage: StorageWatch,
  ) {}

  /** Called repeatedly. Starts or stops taking queries, and ends the processes that have long been idle. */
  async attend(mayTake: boolean): Promise<void> {
    const { store, querySlots } = this.options;
    if (!mayTake) this.stopTaking();
    else if (querySlots > 0 && store.queues.connected)
      this.consumer ??= await store.queues.consume(QUERY_QUEUE, querySlots, (id) => this.take(id));
    while (performance.now() - (this.idle[0]?.since ?? Infinity) > IDLE_MS)
      await this.idle.shift()?.child.end();
  }

  async close(): Promise<void> {
    this.stopping.abort(new Error('Its worker was stopped. Ask again.'));
    this.stopTaking();
    await Promise.all(this.closing);
    await Promise.all(this.idle.splice(0).map(({ child }) => child.end()));
    if (this.folder) await rm(await this.folder, { recursive: true, force: true });
  }

  private stopTaking(): void {
    const closed = this.consumer
      ?.close()
      .catch((error: Error) => this.options.log(`Cannot leave the queue of queries: ${error.message}`));
    if (closed) this.closing.push(closed);
    this.consumer = undefined;
  }

  private async take(id: string): Promise<void> {
    const { store, roots, log, querySeconds, timeLimitSeconds } = this.options;
    const order = await store.queries.claim(id);
    if (!order) return;
    const ended = new AbortController();
    const seconds = 'asker' in order ? querySeconds : timeLimitSeconds;
    const limit = setTimeout(
      () => ended.abort(new OverdueError(`The query ran past its time limit of ${seconds} s.`)),
      seconds * 1000,
    );
    const renewing = repeat(
      RENEW_EVERY_MS,
      async () => void ((await store.queries.renew(id)) || ended.abort(new Error('Its caller has left.'))),
      (error) => log(`Cannot report on the query ${id}: ${error.message}`),
      { pauseFirst: true },
    );
    const [catalog, projections, start] = [
      new Catalog(store, roots, this.storage),
      new Projections(store, roots),
      performance.now(),
    ];
    const run = (hung: AbortSignal) =>
      this.run(order, { catalog, projections }, AbortSignal.any([ended.signal, this.stopping.signal, hung]));
    const result = await this.storage.unlessHung(catalog.paths, run).catch((error: unknown): QueryResult => ({
      kind: 'error',
      cause: CAUSES.find(([kind]) => error instanceof kind)?.[1] ?? 'fault',
      message: messageOf(error),
    }));
    clearTimeout(limit);
    await renewing.stop();
    const ms = performance.now() - start;
    if (result.kind === 'sql') result.verdicts.unshift(...projections.withheld);
    await store.queries.finish(id, { result, read: catalog.read });
    if (result.kind === 'sql') await projections.account(result, ms);
  }

  private async run(
    order: QueryOrder,
    { catalog, projections }: { catalog: Catalog; projections: Projections },
    signal: AbortSignal,
  ): Promise<QueryResult> {
    const { roots, memoryBytes = DEFAULT_MEMORY_BYTES } = this.options;
    const table = order.kind === 'sql' || !order.tableId ? undefined : await catalog.placeOf(order.tableId);
    if (order.kind === 'export') catalog.paths.push(order.path);
    const checked =
      order.kind === 'export' ? { ...order, path: await roots.resolveTable(order.path) } : order;
    const lookUp = async (names: string[]): Promise<QueryMessage> => {
      const sources: (QuerySource | null)[] = [];
      const standIn = order.kind === 'sql' ? order.standIn : undefined;
      for (const name of names)
        sources.push('asker' in order ? await catalog.lookUp(name, order.asker, standIn) : null);
      const mayRewrite =
        order.kind === 'sql' && order.useProjections && catalog.read.every(({ kind }) => kind === 'table');
      return {
        sources,
        offers: mayRewrite ? await projections.offersFor(catalog.tableIds, order.asker) : [],
      };
    };
    const child = await this.child();
    try {
      return await child.run({ order: checked, table, memoryBytes }, lookUp, signal);
    } finally {
      if (child.isAlive) this.idle.push({ child, since: performance.now() });
    }
  }

  private async child(): Promise<QueryChild> {
    for (let top = this.idle.pop(); top; top = this.idle.pop()) if (top.child.isAlive) return top.child;
    return new QueryChild(this.options.queryProgram, await (this.folder ??= makeScratchFolder()));
  }
}
