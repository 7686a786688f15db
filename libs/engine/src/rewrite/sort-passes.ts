import { movePages, newSelection, type PageMove, type PageResources } from '../base-file/move-pages.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { SpanSizes, type RowGroup } from '../pages/row-groups.ts';
import { groupsOfScratchFile } from './page-sources.ts';

/** Consecutive row groups of the result, whose rows fit in memory together. */
interface Bucket {
  start: number;
  end: number;
  /** The positions of the scratch file's row groups that have its rows. */
  pieces: number[];
}

/**
 * A sorted row group takes rows from anywhere, so a whole column of the sources must be in memory. If one
 * would not fit, this first deals the rows into buckets in a scratch file, a span of the sources at a time.
 * Returns the same move, from those buckets.
 */
export async function withinReach(
  db: DuckDbSession,
  move: PageMove,
  resources: PageResources,
): Promise<PageMove> {
  const sizes = new SpanSizes(move.sources);
  if (sizes.total <= resources.spanBytes) return move;
  const { selection } = move;
  const buckets = bucketsOf(move, (selection.length * resources.spanBytes) / sizes.total);
  const bucketOf = new Uint16Array(selection.length);
  for (const [bucket, { start, end }] of buckets.entries()) {
    for (let i = start; i < end; i++) bucketOf[selection[i]!] = bucket;
  }

  const dealt = newSelection(selection.length);
  const pieces: RowGroup[] = [];
  for (let from = 0, to; from < selection.length; from = to) {
    to = sizes.endOfSpan(from, resources.spanBytes);
    for (const { bucket, start, end } of deal(bucketOf, buckets.length, from, to, dealt))
      buckets[bucket]!.pieces.push(pieces.push({ start, end, from, to, isIntact: false }) - 1);
  }
  const path = db.newFile();
  await movePages(
    db,
    { ...move, codec: 'UNCOMPRESSED', selection: dealt, files: [{ name: path, path, groups: pieces }] },
    resources,
  );
  const groups = await groupsOfScratchFile(move.schema.fields, path);

  // Taken bucket by bucket, the pieces have each bucket's rows in the order of the sources.
  const next = buckets.map(({ start }) => start);
  const newRowOf = dealt;
  for (let row = 0; row < selection.length; row++) newRowOf[row] = next[bucketOf[row]!]!++;
  for (let i = 0; i < selection.length; i++) selection[i] = newRowOf[selection[i]!]!;
  const inItsBucket = (group: RowGroup): RowGroup => {
    const { start: from, end: to } = buckets.find(({ end }) => group.start < end)!;
    return { ...group, from, to };
  };
  return {
    ...move,
    sources: buckets.flatMap((bucket) => bucket.pieces.map((piece) => groups[piece]!)),
    files: move.files.map((file) => ({ ...file, groups: file.groups.map(inItsBucket) })),
  };
}

function bucketsOf({ files }: PageMove, maxRows: number): Bucket[] {
  const buckets: Bucket[] = [];
  for (const { start, end } of files.flatMap(({ groups }) => groups)) {
    const last = buckets.at(-1);
    if (last && end - last.start <= maxRows) last.end = end;
    else buckets.push({ start, end, pieces: [] });
  }
  return buckets;
}

/** Puts the rows from `from` up to `to` into the same places of `dealt`, by bucket. Returns each bucket's run. */
function deal(
  bucketOf: Uint16Array,
  buckets: number,
  from: number,
  to: number,
  dealt: Int32Array,
): { bucket: number; start: number; end: number }[] {
  const counts = new Int32Array(buckets);
  for (let row = from; row < to; row++) counts[bucketOf[row]!]!++;
  let end = from;
  const runs = Array.from(counts, (count, bucket) => ({ bucket, start: end, end: (end += count) }));
  const next = runs.map(({ start }) => start);
  for (let row = from; row < to; row++) dealt[next[bucketOf[row]!]!++] = row;
  return runs.filter(({ start, end }) => end > start);
}
