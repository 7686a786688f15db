import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { startMeter, type Cost } from '@laketender/engine/run/cost';
import type { FileTotals } from '@laketender/engine/run/file-totals';
import { TableWriter, type WriterOptions } from '@laketender/engine/write/table-writer';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { ColumnNames } from '@laketender/table-format/file-system-view/column-names';
import { recoverAbandonedLock } from '@laketender/table-format/session/service-session';
import { openTable, reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { readRenames } from '@laketender/table-format/table/schema-history';
import {
  bookmarkOf,
  earliestOf,
  writesSince,
  type LaterWrite,
} from '@laketender/table-format/time-travel/bookmark';
import { checkpointKeyOf, checkpointOf } from '@laketender/table-format/write/checkpoints';
import { saveGroups, deleteOldGroupsFiles } from '../aggregation/groups.ts';
import { digestOf } from '../analysis/digest.ts';
import { RowLoader } from '../incremental/row-loader.ts';
import { StagedSourceRows } from '../incremental/source-rows.ts';
import { SourceTable, type SourceLocation } from '../incremental/source-table.ts';
import { Sandbox } from '../sql/sandbox.ts';
import { columnsOfSource, planOf, type DerivedKind, type Plan } from './plan.ts';
import { computeAll, computeChanges, storedColumnsOf } from './results.ts';
import { Target } from './target.ts';
import { checkFit } from './target-columns.ts';
import { schemaDigestOf, WATERMARK, watermarkIn, type Watermark } from './watermark.ts';

export interface RefreshOptions extends Omit<WriterOptions, 'create' | 'dryRun' | 'writer'> {
  kind: DerivedKind;
  sql: string;
  sources: SourceLocation[];
  /** Recomputes the whole result, and writes the rows that differ. */
  rebuilds?: boolean | undefined;
  /** Is told the names that a source's renamed columns have had. No row is read until it has returned. */
  onRenames?: ((source: string, renames: string[][]) => Promise<unknown>) | undefined;
}

export interface RefreshReceipt extends Cost {
  /** `none` if no source has changed, and so nothing was written. */
  mode: 'incremental' | 'full' | 'none';
  reason: string;
  instant: string | null;
  /**
   * For each source, the write that the table now reflects, and the time from which it must stay readable.
   */
  sources: { name: string; instant: string; keepFrom: string }[];
  upserted: number;
  deleted: number;
  read: FileTotals;
  /** The time spent reading the sources and computing the result. */
  queryMs: number;
}

/**
 * Only a file group below this size takes new keys, so that a few keys never cost the rewrite of a large file. Clustering merges the small groups that this leaves.
 */
const SMALL_FILE_BYTES = 16 * 2 ** 20;

/** Each source's writes that the derived table lacks, or why the table must be rebuilt. */
type Since = { writes: LaterWrite[][] } | { why: string };

/** Brings a derived table up to date with its sources, in one commit that also holds its watermark. */
export async function refreshDerived(location: string, options: RefreshOptions): Promise<RefreshReceipt> {
  const cost = startMeter();
  const { memoryBytes = DEFAULT_MEMORY_BYTES, signal } = options;
  const table = await openTable(options.storage ?? location, options);
  // Recover the lock even if there is nothing to refresh: a lock left by a refresh that died after its commit
  // would block the table's services.
  await recoverAbandonedLock(table, options);
  const target = await reloadTable(table);
  const from = await checkpointOf(target, WATERMARK);
  const sourceTables = await Promise.all(options.sources.map((each) => SourceTable.open(each)));
  const sources = sourceTables.map(({ name, bookmark }) => ({
    name,
    instant: bookmark.time,
    keepFrom: earliestOf(bookmark),
  }));
  const last = watermarkIn(from);
  const since = await changesSince(last, target, sourceTables, options);
  if (since === 'none') {
    const nothing = { instant: null, upserted: 0, deleted: 0, read: { files: 0, bytes: 0 }, queryMs: 0 };
    return { mode: 'none', reason: 'No row of a source has changed.', sources, ...nothing, ...cost() };
  }

  for (const { name, table: source } of sourceTables) {
    const renames = await readRenames(source);
    if (renames.length > 0) await options.onRenames?.(name, renames);
  }

  const opening = [
    Sandbox.open({ memoryBytes: shareMemory(memoryBytes, 1).memoryBytes / 2, signal }),
    TableWriter.open(location, { ...options, hasOwnKeys: true, smallFileBytes: SMALL_FILE_BYTES }),
  ] as const;
  try {
    const [sandbox, writer] = await Promise.all([
      ...opening,
      ...sourceTables.map((sourceTable) => sourceTable.now()),
    ]);
    const loader = new RowLoader(sandbox, { memoryBytes, signal });
    const plan = await planOf(sandbox, options.kind, options.sql, sourceTables);
    const refresh = { ...options, plan, loader, writer, target, from, last, since };
    return { ...(await computeAndCommit(refresh)), sources, read: loader.read, ...cost() };
  } finally {
    for (const opened of await Promise.allSettled(opening))
      if (opened.status === 'fulfilled') await opened.value.close();
  }
}

interface Refresh extends RefreshOptions {
  plan: Plan;
  loader: RowLoader;
  writer: TableWriter;
  target: HudiTable;
  /** The table's checkpoint as stored. `last` is the watermark parsed from it. */
  from: string | null;
  last: Watermark | null;
  since: Since;
}

async function computeAndCommit(
  refresh: Refresh,
): Promise<Omit<RefreshReceipt, keyof Cost | 'sources' | 'read'>> {
  const { kind, sql, plan, loader, writer, target, from, last, since } = refresh;
  const { binder, sourceInputs, summary } = plan;
  const columns = storedColumnsOf(kind, plan);
  const recipe = await recipeOf(plan, sql);
  checkFit(columns, writer.destination.schema, target.config);
  const storage = refresh.storage ?? openWritableStorage(target.storage.location);
  const sourceRows = new StagedSourceRows(
    binder.sandbox,
    loader,
    sourceInputs,
    'writes' in since ? since.writes : [],
  );
  const work = { kind, sql, plan, sourceRows, storage };
  const queryCost = startMeter();
  const why =
    'why' in since ? since.why : last!.recipe === recipe ? last!.whyFull : 'A source has other columns.';
  const outcome = why ?? (await computeChanges(work, last!.groups));
  const { mode, reason, whyFull, result, ...computed } =
    typeof outcome === 'string' ? await computeAll(work, outcome) : outcome;
  const queryMs = queryCost().wallMs;

  const batch = await writer.newBatch();
  try {
    const rows = new Target(binder.sandbox, loader, target, batch, columns, writer.destination.namesItsField);
    if (result) await rows.take(result, kind === 'projection');
    const unchanged = mode === 'incremental' ? last!.groups : undefined;
    const groups = computed.groups ? await saveGroups(binder, summary!, storage, computed.groups) : unchanged;
    const watermark: Watermark = {
      format: 1,
      recipe,
      sql: digestOf(sql),
      own: bookmarkOf(target.timeline),
      groups,
      whyFull,
      sources: await Promise.all(sourceInputs.map(({ sourceTable }) => markOf(sourceTable, kind))),
    };
    const checkpoint = {
      stream: WATERMARK,
      from,
      to: JSON.stringify(watermark),
      approve: rows.approve.bind(rows),
    };
    const { instant } = await writer.commit(batch, 'upsert', checkpoint);
    // The previous groups file is kept, since a query may still be reading it.
    await deleteOldGroupsFiles(storage, [groups, last?.groups]);
    return {
      mode,
      reason,
      instant,
      upserted: batch.records - batch.deletes,
      deleted: batch.deletes,
      queryMs,
    };
  } finally {
    await batch.close();
  }
}

async function changesSince(
  last: Watermark | null,
  target: HudiTable,
  sourceTables: SourceTable[],
  { sql, rebuilds }: RefreshOptions,
): Promise<Since | 'none'> {
  if (!last) return { why: 'This is its first build.' };
  if (last.sql !== digestOf(sql)) return { why: 'Its SQL was changed.' };
  if (rebuilds) return { why: 'A rebuild was asked for.' };
  const own = await writesSince(target, last.own);
  const isForeign = ({ commit, changesRows }: LaterWrite): boolean =>
    changesRows && commit.extraMetadata[checkpointKeyOf(WATERMARK)] === undefined;
  if (own?.some(isForeign) ?? true) return { why: 'Something else has written to its table.' };

  const writes: LaterWrite[][] = [];
  let isSame = true;
  for (const sourceTable of sourceTables) {
    const known = last.sources.find(({ name }) => name === sourceTable.name);
    const later = known && (await sourceTable.writesSince(known.bookmark));
    if (!later) return { why: `A restore or a rollback has undone a write of ${sourceTable.name}.` };
    isSame &&= later.length === 0 && known.schema === (await schemaDigestOf(sourceTable.table));
    writes.push(later);
  }
  return isSame ? 'none' : { writes };
}

async function recipeOf({ binder, sourceInputs, summary }: Plan, sql: string): Promise<string> {
  // After a rename, or a drop and an add, a column can have the same name and type but other values.
  const names = await Promise.all(sourceInputs.map(({ sourceTable }) => ColumnNames.of(sourceTable.table)));
  const moves = names.map(({ lastMove }) => lastMove);
  return digestOf(
    sql,
    sourceInputs.map(({ columns }) => columns),
    await summary?.digest(binder),
    ...(moves.some((move) => move !== null) ? [moves] : []),
  );
}

/**
 * Returns a source's entry in the watermark. A projection also records the source's columns, since a query is
 * matched to it without reading the sources' files.
 */
async function markOf(sourceTable: SourceTable, kind: DerivedKind): Promise<Watermark['sources'][number]> {
  const columns = kind === 'projection' ? await columnsOfSource(sourceTable) : [];
  return {
    name: sourceTable.name,
    bookmark: sourceTable.bookmark,
    schema: await schemaDigestOf(sourceTable.table),
    columns,
  };
}
