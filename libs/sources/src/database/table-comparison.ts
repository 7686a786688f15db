import type { DatabaseSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow } from '@laketender/table-format/record/change';
import { SourceError } from '../source-error.ts';
import type { Entry } from '../stream.ts';
import type { Database, KeyRange, TableDescription } from './database.ts';
import { copiedEntry, entryOf } from './entries.ts';
import { inBackground } from './in-background.ts';
import { namesIn, typeNameOf, type RunningComparison } from './position.ts';
import { TableCopy, WHOLE_TABLE, withOnly } from './table-copy.ts';
import { sourceNamesOf, type RowChecksums, type Target } from './target.ts';

/** Each segment of the source is joined with all stored checksums, so segments are large. */
const SEGMENT_ROWS = 100_000;
const SEGMENT_BYTES = 32 * 1024 * 1024;
const CHUNKS_PER_SECOND = 4;

export interface ComparisonContext {
  database: Database;
  source: DatabaseSource;
  target: Target;
  table: TableDescription;
  seen: string[];
  /** Returns undefined if the table's description changed during the read, which ends this comparison. */
  guarded<T>(read: () => Promise<T>): Promise<T | undefined>;
}

interface Segment {
  rows: InputRow[];
  bytes: number;
  /** The end of the log once the segment was full. */
  end?: bigint;
}

/**
 * Makes the target equal to the source, in steps between which the stream keeps reading the log. It reads the
 * source by key ranges, and compares each segment once the log has caught up with it. Keys that have appeared
 * in the log meanwhile are skipped. Any other difference is a change that the log never had: those rows are
 * written, and at the end the keys that the source lacks are deleted.
 */
export class TableComparison {
  private copy: TableCopy;
  private ranges: KeyRange[];
  private segment: Segment = { rows: [], bytes: 0 };
  /** After a restart, the `keys` phase confirms again the keys of the ranges that were compared earlier. */
  private phase: 'rows' | 'keys' | 'removal' | 'done' = 'rows';
  private readonly isResumed: boolean;
  private removals: ReturnType<RowChecksums['unconfirmed']> | undefined;
  private readAt = 0;

  private constructor(
    private readonly context: ComparisonContext,
    private readonly stored: RowChecksums,
    private readonly isVisible: () => boolean,
    /** The comparison's progress, counting only the entries that `step` has returned. */
    public progress: RunningComparison,
  ) {
    this.copy = new TableCopy(context.database, context.table);
    this.ranges = progress.ranges!;
    this.isResumed = progress.rows > 0;
  }

  /** The target must first have committed every change that was read from the log. */
  static async open(context: ComparisonContext, progress: RunningComparison): Promise<TableComparison> {
    const { database, source, target, table, seen } = context;
    const isCopy = progress.kind === 'copy';
    const ranges =
      progress.ranges ??
      (isCopy ? await new TableCopy(database, table).plan(source.snapshotLanes) : [WHOLE_TABLE]);
    const dropped = namesIn(seen).filter((name) => !table.columns.some((column) => column.name === name));
    const isVisible = inBackground(database.awaitVisible());
    const stored = await target.readChecksums({
      columns: table.columns,
      absent: isCopy ? dropped : [],
      restoresDropped: isCopy,
    });
    return new TableComparison(context, stored, isVisible, { ...progress, ranges });
  }

  get isDone(): boolean {
    return this.phase === 'done';
  }

  /**
   * Whether missing keys are being deleted. The stream must return no log event meanwhile, or a delete could
   * follow a new insert of the same key.
   */
  get isRemoving(): boolean {
    return this.phase === 'removal';
  }

  /** Whether `step` has something to do, with the log read up to `logAt`. */
  isReady(logAt: bigint): boolean {
    const { end } = this.segment;
    if (end !== undefined) return logAt >= end;
    return this.isRemoving || (this.isVisible() && performance.now() >= this.readAt);
  }

  skip(rows: InputRow[]): Promise<void> {
    return this.stored.skip(rows);
  }

  async step(logPosition: string): Promise<Entry[]> {
    if (this.isRemoving) return this.removeSome();
    if (this.segment.end !== undefined) return this.settleSegment();
    await this.readChunk(logPosition);
    return [];
  }

  close(): Promise<void> {
    return this.stored.close();
  }

  private async readChunk(logPosition: string): Promise<void> {
    const { database, source } = this.context;
    const perSecond = this.progress.kind === 'copy' ? Infinity : source.reconcileRowsPerSecond;
    const startedAt = performance.now();
    const chunk = await this.context.guarded(() =>
      this.copy.next(this.ranges, Math.ceil(perSecond / CHUNKS_PER_SECOND)),
    );
    if (!chunk) return;
    const { segment } = this;
    this.readAt = startedAt + (1000 * chunk.rows.length) / perSecond;
    this.ranges = chunk.left;
    segment.rows = segment.rows.concat(chunk.rows);
    segment.bytes += chunk.bytes;
    if (chunk.left.length === 0 || segment.rows.length >= SEGMENT_ROWS || segment.bytes >= SEGMENT_BYTES)
      segment.end = database.ordinalOf((await database.endOfLog(logPosition)).end);
  }

  private async settleSegment(): Promise<Entry[]> {
    const { rows } = this.segment;
    this.segment = { rows: [], bytes: 0 };
    const entries = this.phase === 'rows' ? await this.compare(rows) : await this.stored.confirm(rows);
    if (this.ranges.length === 0) this.beginNextPhase();
    return entries ?? [];
  }

  private beginNextPhase(): void {
    const { database, table, target } = this.context;
    this.phase = this.phase === 'rows' && this.isResumed ? 'keys' : 'removal';
    if (this.phase !== 'keys') return;
    this.copy = new TableCopy(database, withOnly(table, sourceNamesOf(table.columns, target.key)));
    this.ranges = [WHOLE_TABLE];
  }

  private async compare(rows: InputRow[]): Promise<Entry[]> {
    const { copy, progress } = this;
    const { differing, unfit } = await this.stored.compare(rows);
    if (progress.kind === 'copy') for (const { column, reason } of unfit) this.refuseRetyped(column, reason);
    this.progress = {
      ...progress,
      ranges: this.ranges,
      rows: progress.rows + rows.length,
      written: progress.written + differing.length,
    };
    return [
      ...differing.map(({ row, changes }) => copiedEntry(copy, row, changes)),
      ...unfit.map(({ row }) => copiedEntry(copy, row)),
    ];
  }

  /**
   * Throws if a value does not fit because its column's type has changed. A dead letter for each such row
   * would leave the row's old value in the table.
   */
  private refuseRetyped(name: string | undefined, reason: string): void {
    const { database, table, seen } = this.context;
    const column = table.columns.find((each) => each.name === name);
    if (!column || namesIn(seen).filter((each) => each === name).length < 2) return;
    throw new SourceError(
      `${database.title}: the column ${name} is now of the type ${typeNameOf(column.type)}, and the Hudi table cannot ` +
        `change its own type to match: ${reason}. Give the source's column another name, or ingest into a new table.`,
    );
  }

  private async removeSome(): Promise<Entry[]> {
    const { progress } = this;
    const isFirst = !this.removals;
    this.removals ??= this.stored.unconfirmed(progress.removeOtherRows);
    const next = await this.removals.next();
    const { deletes, kept } = next.done ? { deletes: [], kept: 0 } : next.value;
    if (next.done) this.phase = 'done';
    this.progress = {
      ...progress,
      removed: progress.removed + deletes.length,
      otherRows: (isFirst ? 0 : progress.otherRows) + kept,
    };
    return deletes.map((change) =>
      entryOf(() => `the removed row ${change.key}`, this.context.table.columns, [change]),
    );
  }
}
