import * as format from '@laketender/table-format';
import type { HudiTable, LaterWrite } from '@laketender/table-format';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '../duckdb/memory.ts';
import { Sandbox } from '../query/sandbox.ts';
import { startMeter, type Cost, type Footprint } from '../service/outcome.ts';
import { TableWriter, type WriterOptions } from '../write/table-writer.ts';
import { Feed, type FeedPlace } from './feed.ts';
import { saveGroups, sweepGroups } from './groups.ts';
import { columnsOfFeed, planOf, type DerivedKind, type Plan } from './plan.ts';
import { computeAll, computeChanges, storedColumnsOf, type Computed } from './results.ts';
import { Loader, SourceStock } from './stock.ts';
import { checkFit } from './target-columns.ts';
import { Target } from './target.ts';
import { digestOf, schemaDigestOf, WATERMARK, watermarkIn, type Watermark } from './watermark.ts';

export interface RefreshOptions extends Omit<WriterOptions, 'create' | 'dryRun'> {
  kind: DerivedKind;
  sql: string;
  sources: FeedPlace[];
  /** Works the whole result out again, and writes what differs. */
  rebuilds?: boolean | undefined;
}

export interface RefreshReceipt extends Cost {
  /** `none` if no source has changed, and so nothing was written. */
  mode: 'incremental' | 'full' | 'none';
  reason: string;
  instant: string | null;
  /** For each source, the write that the table now reflects, and the time from which it must stay readable. */
  sources: { name: string; instant: string; keepFrom: string }[];
  upserted: number;
  deleted: number;
  read: Footprint;
  /** For reading the sources and working the result out. */
  queryMs: number;
}

/** Brings a derived table up to its sources' present, in one commit that also holds its watermark. */
export async function refreshDerived(location: string, options: RefreshOptions): Promise<RefreshReceipt> {
  const [cost, { memoryBytes = DEFAULT_MEMORY_BYTES, signal }] = [startMeter(), options];
  const table = await format.openTable(options.storage ?? location, options);
  // Even with nothing to do, since the lock of a refresh that died after its commit would stop the table's services.
  await format.tidyAfterDeaths(table, options);
  const target = await format.reloadTable(table);
  const from = await format.checkpointOf(target, WATERMARK);
  const feeds = await Promise.all(options.sources.map((each) => Feed.open(each)));
  const sources = feeds.map(({ name, bookmark }) => ({
    name,
    instant: bookmark.time,
    keepFrom: format.earliestOf(bookmark),
  }));
  const last = watermarkIn(from);
  const since = await changesSince(last, target, feeds, options);
  if (since === 'none') {
    const nothing = { instant: null, upserted: 0, deleted: 0, read: { files: 0, bytes: 0 }, queryMs: 0 };
    return { mode: 'none', reason: 'No row of a source has changed.', sources, ...nothing, ...cost() };
  }

  const sandbox = await Sandbox.open({ memoryBytes: shareMemory(memoryBytes, 1).memoryBytes / 2, signal });
  let writer: TableWriter | undefined;
  try {
    writer = await TableWriter.open(location, { ...options, hasOwnKeys: true });
    const plan = await planOf(sandbox, options.kind, options.sql, feeds);
    const [columns, recipe] = [storedColumnsOf(options.kind, plan), await recipeOf(plan, options.sql)];
    checkFit(columns, writer.destination.schema, target.config.version);
    const loader = new Loader(sandbox, { memoryBytes, signal });
    const stock = new SourceStock(sandbox, loader, plan.intakes, 'writes' in since ? since.writes : []);
    const work = { ...options, plan, stock, storage: target.storage };
    const whyFull =
      'why' in since ? since.why : last!.recipe === recipe ? last!.whyFull : 'A source has other columns.';
    const queryCost = startMeter();
    const outcome = whyFull ?? (await computeChanges(work, last!.groups));
    const computed: Computed = typeof outcome === 'string' ? await computeAll(work, outcome) : outcome;
    const queryMs = queryCost().wallMs;

    const batch = await writer.newBatch();
    try {
      const rows = new Target(sandbox, loader, target, batch, columns, writer.destination.namesItsField);
      if (computed.result) await rows.take(computed.result, options.kind === 'projection');
      const storage = options.storage ?? format.openWritableStorage(location);
      const groups = computed.groups
        ? await saveGroups(plan.binder, plan.summary!, storage, computed.groups)
        : computed.mode === 'incremental'
          ? last?.groups
          : undefined;
      const watermark: Watermark = {
        ...{ format: 1, recipe, sql: digestOf(options.sql), own: format.bookmarkOf(target.timeline), groups },
        whyFull: computed.whyFull,
        sources: await Promise.all(feeds.map((feed) => markOf(feed, options.kind))),
      };
      const { instant } = await writer.commit(batch, 'upsert', {
        stream: WATERMARK,
        from,
        to: JSON.stringify(watermark),
      });
      // A query can still be reading the last one.
      await sweepGroups(storage, [groups, last?.groups]);
      const written = { instant, upserted: batch.records - batch.deletes, deleted: batch.deletes };
      return {
        mode: computed.mode,
        reason: computed.reason,
        sources,
        ...written,
        read: loader.read,
        queryMs,
        ...cost(),
      };
    } finally {
      await batch.close();
    }
  } finally {
    await writer?.close();
    await sandbox.close();
  }
}

/** The writes of each source that the table lacks, or why it must be built again. */
async function changesSince(
  last: Watermark | null,
  target: HudiTable,
  feeds: Feed[],
  { sql, rebuilds }: RefreshOptions,
): Promise<'none' | { why: string } | { writes: LaterWrite[][] }> {
  if (!last) return { why: 'This is its first build.' };
  if (last.sql !== digestOf(sql)) return { why: 'Its SQL was changed.' };
  if (rebuilds) return { why: 'A rebuild was asked for.' };
  const own = await format.writesSince(target, last.own);
  const isForeign = ({ commit, changesRows }: LaterWrite): boolean =>
    changesRows && commit.extraMetadata[format.checkpointKeyOf(WATERMARK)] === undefined;
  if (own?.some(isForeign) ?? true) return { why: 'Something else has written to its table.' };

  const writes: LaterWrite[][] = [];
  let isSame = true;
  for (const feed of feeds) {
    const known = last.sources.find(({ name }) => name === feed.name);
    const later = known && (await feed.writesSince(known.bookmark));
    if (!later) return { why: `A restore or a rollback has undone a write of ${feed.name}.` };
    isSame &&= later.length === 0 && known.schema === (await schemaDigestOf(feed.table));
    writes.push(later);
  }
  return isSame ? 'none' : { writes };
}

async function recipeOf({ binder, intakes, summary }: Plan, sql: string): Promise<string> {
  return digestOf(
    sql,
    intakes.map(({ columns }) => columns),
    await summary?.digest(binder),
  );
}

/** A query is matched to a projection without a look at the sources' files, so their columns are kept too. */
async function markOf(feed: Feed, kind: DerivedKind): Promise<Watermark['sources'][number]> {
  const columns = kind === 'projection' ? await columnsOfFeed(feed) : [];
  return { name: feed.name, bookmark: feed.bookmark, schema: await schemaDigestOf(feed.table), columns };
}
