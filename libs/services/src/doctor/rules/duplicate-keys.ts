import { createHash } from 'node:crypto';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { prepareBase } from '@laketender/engine/merge/prepare-slice';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { joinPath } from '@laketender/storage/storage';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { compareText } from '@laketender/table-format/timeline/instant';
import { countOf, findDuplicates, rowsOf, type Duplicates } from '../duplicate-keys/find-duplicates.ts';
import { keyScopeOf, slicesByScope, type KeyScope } from '../duplicate-keys/key-scope.ts';
import { obstacleToRepair } from '../duplicate-keys/obstacles.ts';
import type { RowBudget } from '../row-budget.ts';
import type { Check, Violation } from '../violation.ts';
import { liveSlicesOf } from './unsafe-merge.ts';

/** A table with more slices gets one fingerprint for each partition, which keeps the saved list short. */
const MAX_SETTLED_SLICES = 2000;
/**
 * The table's rows are counted only for a finding's evidence, so at most this many bytes are merged for it.
 */
const MAX_COUNTED_BYTES = 256 * 2 ** 20;
const MAX_NAMED_GROUPS = 3;

const FINDING = {
  severity: 'critical',
  summary: 'Some record keys have more than one row.',
  cause:
    "A writer's index missed a key and inserted it again. That happens when a deleted key returns during an asynchronous compaction, when two writers insert one key at once, and after an insert or a change of index.",
} as const;

interface Found {
  slices: FileSlice[];
  duplicates: Duplicates;
}

/**
 * Compares the keys of the slices that have changed since they were last found unique, as far as the budget
 * goes.
 */
export function duplicateKeys(budget: RowBudget): Check {
  return {
    rule: 'duplicate-keys',
    isQuick: false,
    async run(context) {
      const scope = await keyScopeOf(context);
      const slices = scope ? await liveSlicesOf(context) : [];
      const shape = slices.length > 0 ? await shapeOf(await context.table(), slices) : null;
      if (!scope || !shape) return [];
      const [violations = []] = await onDuckDbPool([shape], budget, async (db) => {
        const found = await search(db, shape, slices, scope, budget);
        return found.length === 0 ? [] : findingsOf(db, shape, slices, scope, found, budget);
      });
      return violations;
    },
  };
}

async function search(
  db: DuckDbSession,
  shape: TableShape,
  all: FileSlice[],
  scope: KeyScope,
  budget: RowBudget,
): Promise<Found[]> {
  const fingerprints = await fingerprintsOf(shape, all, scope);
  const settled = new Set(all.filter((slice) => budget.unique.has(fingerprints.get(slice)!)));
  const found: Found[] = [];
  let bytesLeft = budget.maxBytes;
  budget.partitionsLeft = 0;
  for (const slices of newestFirst(slicesByScope(all, scope))) {
    if (slices.every((slice) => settled.has(slice))) continue;
    if (bytesLeft < 0) {
      budget.partitionsLeft += 1;
      continue;
    }
    const { duplicates, bytesRead } = await findDuplicates(db, shape, slices, settled);
    bytesLeft -= bytesRead;
    if (duplicates) found.push({ slices, duplicates });
    else for (const slice of slices) settled.add(slice);
  }
  budget.unique = new Set([...settled].map((slice) => fingerprints.get(slice)!));
  return found;
}

/** Returns a short fingerprint for each slice, which changes whenever the slice's committed rows do. */
async function fingerprintsOf(
  shape: TableShape,
  slices: FileSlice[],
  scope: KeyScope,
): Promise<Map<FileSlice, string>> {
  const units =
    slices.length > MAX_SETTLED_SLICES ? slicesByScope(slices, 'partition') : slices.map((slice) => [slice]);
  const fingerprints = new Map<FileSlice, string>();
  for (const unit of units) {
    const hash = createHash('sha256').update(scope);
    for (const slice of unit) {
      const blocks = slice.logFiles.length > 0 ? await shape.committed.blocksOf(slice) : [];
      hash.update(
        JSON.stringify([slice.partition, slice.baseFile, blocks.map(({ path, offset }) => [path, offset])]),
      );
    }
    const fingerprint = hash.digest('base64url').slice(0, 10);
    for (const slice of unit) fingerprints.set(slice, fingerprint);
  }
  return fingerprints;
}

function newestFirst(scopes: FileSlice[][]): FileSlice[][] {
  const lastChangeOf = (slices: FileSlice[]): string =>
    slices
      .map(({ logFiles, baseInstant }) => logFiles.at(-1)?.instant ?? baseInstant)
      .reduce((a, b) => (a > b ? a : b));
  return scopes
    .map((slices) => ({ slices, time: lastChangeOf(slices) }))
    .sort((a, b) => compareText(b.time, a.time))
    .map(({ slices }) => slices);
}

async function findingsOf(
  db: DuckDbSession,
  shape: TableShape,
  all: FileSlice[],
  scope: KeyScope,
  found: Found[],
  { partitionsLeft }: RowBudget,
): Promise<Violation[]> {
  const surplus = found.reduce((sum, { duplicates }) => sum + duplicates.rows - duplicates.keys, 0);
  const rows = partitionsLeft === 0 ? await rowCountOf(db, shape, all) : null;
  const total =
    rows === null
      ? `The table has ${partitionsLeft > 0 ? 'at least ' : ''}${counted(surplus, 'row')} more than it has keys.`
      : `The table has ${counted(rows, 'row')} for ${counted(rows - surplus, 'key')}.`;
  const obstacle = await obstacleToRepair(
    shape,
    all,
    found.some(({ duplicates }) => duplicates.spansGroups),
  );
  const remedy =
    (obstacle === undefined
      ? "Keep each key's row that the table's merge rule picks, and remove the others."
      : `Overwrite these partitions with one row for each key. We cannot repair them, since ${obstacle}.`) +
    " If the table is meant to hold several rows for a key, declare its writers' job as append.";
  return [
    { ...FINDING, subject: 'table', evidence: total, remedy },
    ...found.map(({ slices, duplicates }): Violation => {
      const partitions = [...new Set(duplicates.slices.map((position) => slices[position]!.partition))];
      return {
        ...FINDING,
        subject: `keys of ${scope === 'table' ? '' : partitions.join()}`,
        evidence: evidenceOf({ slices, duplicates }),
        remedy,
        fix: obstacle === undefined ? { kind: 'remove-duplicates', scope, partitions } : undefined,
      };
    }),
  ];
}

/**
 * The evidence names no key, since findings reach alerts, and users for whom the key column may be masked.
 */
function evidenceOf({ slices, duplicates }: Found): string {
  const { keys, rows } = duplicates;
  const named = duplicates.slices
    .slice(0, MAX_NAMED_GROUPS)
    .map((position) => joinPath(slices[position]!.partition, slices[position]!.fileId));
  const others = duplicates.slices.length - named.length;
  const groups = named.join(', ') + (others > 0 ? ` and ${counted(others, 'more file group')}` : '');
  return `${counted(keys, 'key')} ${keys === 1 ? 'has' : 'have'} ${counted(rows, 'row')} in ${groups}.`;
}

/** Counts the rows of these slices. Returns null if that would merge more than `MAX_COUNTED_BYTES`. */
async function rowCountOf(db: DuckDbSession, shape: TableShape, slices: FileSlice[]): Promise<number | null> {
  const logged = slices.filter(({ logFiles }) => logFiles.length > 0);
  if (totalOf(logged.map(totalsOfSlice)).bytes > MAX_COUNTED_BYTES) return null;
  let rows = 0;
  for (const slice of slices) {
    if (slice.logFiles.length === 0) rows += (await prepareBase(shape, slice))?.rows ?? 0;
    else {
      rows += await countOf(db, await rowsOf(db, shape, slice));
      await db.clear();
    }
  }
  return rows;
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
