import { LaketenderError } from '@laketender/common/errors';
import { refreshOrderSchema, releaseSchema, type RefreshOrder } from '@laketender/contracts/derived-work';
import { teamsSchema } from '@laketender/contracts/tokens';
import type { AttemptOutcome } from '@laketender/contracts/work';
import { writerSchema } from '@laketender/contracts/writers';
import type { ClaimedRefresh } from '@laketender/store/derivation-repository';
import { withLogFields } from '@laketender/store/log';
import type { Children } from './children.ts';
import { outcomeOfError } from './error-outcome.ts';
import { whileLeased } from './lease.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';
import { Stalls, type StorageWatch } from './storage-watch.ts';
import type { WorkerOptions } from './worker.ts';
import { writablePlaceOf } from './writable-place.ts';

/** The refreshes of projections and pipelines that a worker runs, in its job processes. */
export class Refreshes {
  private readonly running = new Map<AbortController, Promise<void>>();
  private readonly stalls: Stalls;
  private isClosed = false;

  constructor(
    private readonly options: WorkerOptions,
    private readonly children: Children,
    private readonly storage: StorageWatch,
  ) {
    this.stalls = new Stalls(storage);
  }

  /** Called repeatedly while the worker takes work. Each call claims at most one refresh. */
  async attend(): Promise<void> {
    const { store, pool, leaseMs, refreshSlots, log } = this.options;
    const hasRoom = !this.isClosed && this.running.size - this.stalls.count < refreshSlots;
    const run = hasRoom ? await store.derivations.claim(pool, leaseMs) : null;
    if (!run) return;
    const stopping = new AbortController();
    if (this.isClosed) stopping.abort();
    const running = withLogFields({ pool }, () => this.refresh(run, stopping))
      .catch((error: Error) => log(`Cannot record the refresh of ${run.table.name}: ${error.message}`))
      .finally(() => this.running.delete(stopping));
    this.running.set(stopping, running);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const stopping of this.running.keys()) stopping.abort();
    await Promise.all(this.running.values());
  }

  private async refresh(run: ClaimedRefresh, stopping: AbortController): Promise<void> {
    const { store, leaseMs, timeLimitSeconds, log } = this.options;
    const title = `The ${run.kind} ${run.table.name}`;
    const outputFilter = await MaskedOutputFilter.about(run.tableId, this.options);
    const overdue = new AbortController();
    const limit = setTimeout(() => overdue.abort(timeLimitSeconds), timeLimitSeconds * 1000);
    const controls = {
      ...{ stopping: stopping.signal, overdue: overdue.signal, kill: new AbortController().signal },
      log: (line: string) => log(outputFilter.told(line), { level: 'warn' }),
    };
    const lease = { title, renew: () => store.derivations.renew(run, leaseMs), stopping };
    const outcome = await whileLeased(lease, this.options, async (): Promise<AttemptOutcome> => {
      checkTeamsOf(run);
      const paths = [run, ...run.sources].map(({ table }) => table.path);
      await this.storage.require(paths);
      return this.stalls.during(paths, async () => this.children.run(await this.orderOf(run), controls));
    }).catch(outcomeOfError);
    clearTimeout(limit);
    if (!outcome.refresh && outcome.kind !== 'interrupted')
      log(`${title} was not refreshed. ${outputFilter.told(outcome.reason)}`, {
        level: outcome.kind === 'failed' ? 'error' : 'info',
      });
    await store.derivations.settle(run, outcome);
  }

  private async orderOf({
    kind,
    sql,
    table,
    sources,
    release,
    rebuildAsked,
  }: ClaimedRefresh): Promise<RefreshOrder> {
    const { roots, memoryBytes } = this.options;
    const points = releaseSchema.parse(release ?? {});
    const places = sources.map(async ({ name, tableId, table: source }) => ({
      ...{ name, location: await roots.resolveTable(source.path) },
      ...{ timezone: writerSchema.parse(source.writer).timezone, until: points[tableId] },
      release: writerSchema.parse(source.writer).release,
    }));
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
