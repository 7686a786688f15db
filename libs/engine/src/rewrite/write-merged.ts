import { Codec } from '@laketender/table-format/parquet/thrift';
import type { FileTarget } from '../base-file/finish-file.ts';
import { movePages, pageResourcesOf, type PageMove } from '../base-file/move-pages.ts';
import { writeBaseFiles, type WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { FOLDED } from '../merge/fold-log.ts';
import { describeBatch, mergeBatch, type MergedBatch } from '../merge/merge-batch.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import { TAKEN } from '../merge/whole-rows.ts';
import { maxRowsFor, planRowGroups, type RowGroup } from '../pages/row-groups.ts';
import { accountForResult, type MergeResult } from '../verification/account-for-result.ts';
import { narrowed } from './narrow-base.ts';
import { selectRows, type SelectedRows } from './select-rows.ts';
import type { RewriteSite } from './site.ts';

export type MergeTarget = Pick<FileTarget, 'name' | 'path' | 'codec' | 'marksCalendar'>;

export interface MergedFiles {
  merged: MergedBatch;
  /** `touchedRows` is the number of base rows whose key is in the log. */
  files: (WrittenFile & { touchedRows: number })[];
}

type Site = Pick<RewriteSite, 'shape' | 'memoryBytes'>;

/** The log's rows count as a file's recent ones, within these shares of it. Earlier inserts are at its end too. */
const MIN_RECENT_SHARE = 1 / 8;
const MAX_RECENT_SHARE = 1 / 4;

/**
 * Merges each slice of a batch into a base file, and accounts for its keys. It moves pages where it can, and
 * else decodes the values. The merge's `rowsOfSlices` can be used only if the caller `needsRows`.
 */
export async function writeMerged(
  db: DuckDbSession,
  site: Site,
  {
    batch,
    targets,
    needsRows = false,
  }: { batch: PreparedSlice[]; targets: MergeTarget[]; needsRows?: boolean },
): Promise<MergedFiles> {
  const { shape } = site;
  const narrow = batch.length === 1 && !needsRows ? await narrowed(db, site, batch[0]!) : null;
  const merged = await mergeBatch(db, shape, narrow ? [narrow.slice] : batch);
  const selected = await selectRows(db, shape, batch, merged, await narrow?.baseGroups());
  if (narrow) await db.run('free the memory of a merge', `DROP TABLE ${FOLDED}; DROP TABLE ${TAKEN}`);
  const written: (WrittenFile & MergeResult)[] = [];
  if (selected) {
    for (const [i, rows] of selected.entries()) {
      // A deleted key would stay in the bloom filter for good, so after a delete that is built anew.
      const keepsAllKeys = rows.selection.length === (batch[i]!.base?.rows ?? 0) + rows.inserts;
      const baseFooter = keepsAllKeys ? await narrow?.ownFooter() : undefined;
      written.push(await writeSelected(db, site, { ...rows, baseFooter }, targets[i]!));
    }
  } else {
    const outputs = (await merged.rowsOfSlices()).map((rows, i) => ({ ...targets[i]!, rows }));
    const form = { schema: shape.fileSchema, hasKeys: shape.table.config.hasMetaFields };
    const files = await writeBaseFiles(db, outputs, form, `merge ${describeBatch(shape, batch)}`);
    written.push(...files.map((file, i) => ({ ...file, path: targets[i]!.path, carried: [] })));
  }
  const { inputs } = merged;
  const touched = inputs ? await accountForResult(db, shape, { slices: batch, inputs }, written) : [];
  return { merged, files: written.map((file, i) => ({ ...file, touchedRows: touched[i] ?? 0 })) };
}

async function writeSelected(
  db: DuckDbSession,
  { shape, memoryBytes }: Site,
  { sources, selection, inserts, updates, baseFooter }: SelectedRows & Pick<PageMove, 'baseFooter'>,
  target: MergeTarget,
): Promise<WrittenFile & MergeResult> {
  const resources = pageResourcesOf(memoryBytes);
  const end = selection.length;
  const recentRows = Math.min(end * MAX_RECENT_SHARE, Math.max(inserts + updates, end * MIN_RECENT_SHARE));
  const groups = planRowGroups(
    sources,
    selection,
    { start: 0, end },
    {
      maxRows: maxRowsFor(sources),
      spanBytes: resources.spanBytes,
      recentStart: end - Math.floor(recentRows),
      codec: Codec[target.codec],
    },
  );
  const form = { schema: shape.fileSchema, hasKeys: shape.table.config.hasMetaFields, codec: target.codec };
  const [file] = await movePages(
    db,
    { ...form, sources, selection, baseFooter, files: [{ ...target, groups }] },
    resources,
  );
  const isOfBase = (group: RowGroup): boolean => group.isIntact && group.end <= end - inserts - updates;
  return { ...file!, inserts, updates, path: target.path, carried: groups.filter(isOfBase) };
}
