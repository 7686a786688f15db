import { setTimeout as sleep } from 'node:timers/promises';
import type { DatabaseSource } from '@laketender/contracts/ingestion-sources';
import type { ColumnRename } from '@laketender/contracts/ingestion-work';
import type { InputRow, RowChange, TypedColumn } from '@laketender/table-format/record/change';
import { SourceError, withSourceInErrors } from '../source-error.ts';
import type { ComparisonState, Entry, Stream } from '../stream.ts';
import {
  changesAtComparisonStart,
  changesAtComparisonEnd,
  comparisonStateOf,
  dueComparison,
} from './comparison-schedule.ts';
import type { ChangeLog, Database, LogEvent, RowEvent, TableDescription } from './database.ts';
import { copiedEntry, entryOf } from './entries.ts';
import { inBackground } from './in-background.ts';
import { LoggedRows } from './logged-rows.ts';
import { reasonToCopy, shapeOf, withSeen, type Position } from './position.ts';
import { Renames } from './renames.ts';
import { TableComparison } from './table-comparison.ts';
import { TableCopy } from './table-copy.ts';
import { incompatibilityOf, type Target } from './target.ts';

/**
 * The position is committed after this much log, so that the server can drop its log even if the table is
 * idle.
 */
const IDLE_LOG_BYTES = 16n * 1024n * 1024n;
const LOG_WAIT_MS = 250;
const SHORT_WAIT_MS = 50;

/**
 * Streams a copy of a database table, and then its changes. Whenever the log cannot be trusted, the stream
 * skips to the log's end and compares the whole table, which makes the target correct whatever happened
 * before.
 */
export class DatabaseStream implements Stream {
  private at: Position = { log: '', ranges: [], seen: [] };
  /** The position that was last committed to the target. */
  private saved: Position | null = null;
  private copy!: TableCopy;
  private loggedRows!: LoggedRows;
  private describedAt = 0;
  private readonly renamed = new Renames();
  /** The columns that the statement being handled has dropped or renamed. */
  private freed: string[] = [];
  private log: ChangeLog | undefined;
  /** Events that were taken from the log, but that `poll` has not returned yet. */
  private backlog: LogEvent[] = [];
  /** The events' column lists that have already been checked against the catalog. */
  private readonly checkedColumns = new WeakSet<TypedColumn[]>();
  private comparison: TableComparison | undefined;
  private isInTransaction = false;
  private hasUncommitted = false;
  /** Whether the position has changed since the last commit, other than by moving along the log. */
  private isChanged = false;
  /** Returns whether queries see all that was in the log at the start, so that the first copy may begin. */
  private isVisible: (() => boolean) | undefined;

  private constructor(
    private readonly database: Database,
    private readonly source: DatabaseSource,
    private readonly target: Target,
  ) {}

  static async open(
    database: Database,
    source: DatabaseSource,
    position: unknown,
    target: Target,
  ): Promise<DatabaseStream> {
    const stream = new DatabaseStream(database, source, target);
    try {
      await withSourceInErrors(database.title, () =>
        position === null ? stream.begin() : stream.resume(position as Position),
      );
      return stream;
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  get columns(): TypedColumn[] {
    return this.table.columns;
  }

  get renames(): ColumnRename[] {
    return this.renamed.all;
  }

  get position(): Position | undefined {
    return this.isInTransaction ? undefined : this.at;
  }

  get isCopying(): boolean {
    return isCopying(this.at) || (this.saved !== null && isCopying(this.saved));
  }

  get hasMoved(): boolean {
    const { saved, at, database } = this;
    if (!saved || this.isChanged) return true;
    return database.ordinalOf(at.log) - database.ordinalOf(saved.log) >= IDLE_LOG_BYTES;
  }

  /** A copy begins and ends with a commit. */
  get needsCommit(): boolean {
    if (this.isCopying && !isCopying(this.at)) return true;
    return this.at.comparing?.kind === 'copy' && !this.comparison && this.hasUncommitted;
  }

  get comparisons(): ComparisonState {
    return comparisonStateOf(this.at, this.saved);
  }

  poll(): Promise<Entry[]> {
    return withSourceInErrors(this.database.title, async () => {
      const isTime = performance.now() - this.describedAt > this.database.describeEveryMs;
      if (isTime) await this.checkCatalog();
      const entries = this.at.ranges.length > 0 ? await this.copySome() : await this.follow();
      this.hasUncommitted ||= entries.length > 0;
      return entries;
    });
  }

  acknowledge(): void {
    this.saved = this.at;
    this.isChanged = this.hasUncommitted = false;
    this.renamed.clear();
    this.log?.acknowledge(this.at.log);
  }

  lag(): ReturnType<Stream['lag']> {
    return withSourceInErrors(this.database.title, async () => ({
      records: null,
      bytes: (await this.database.endOfLog(this.at.log)).bytes,
    }));
  }

  async close(): Promise<void> {
    await this.log?.close();
    await this.database.close();
  }

  private get table(): TableDescription {
    return this.copy.table;
  }

  private async begin(): Promise<void> {
    await this.skipToEndOfLog();
    this.change({ ranges: await this.copy.plan(this.source.snapshotLanes) });
  }

  private async resume(position: Position): Promise<void> {
    this.at = this.saved = position;
    await this.database.checkSettings();
    const table = await this.database.describe();
    const reason = reasonToCopy(position, table) ?? (await this.database.gapAt(position.log));
    if (reason) await this.copyAgain(reason);
    else await this.adopt(table);
  }

  private async skipToEndOfLog(): Promise<void> {
    await this.log?.close();
    this.log = undefined;
    this.backlog = [];
    this.isInTransaction = false;
    await this.database.checkSettings();
    const { table, position } = await this.database.beginLog();
    this.change({ log: position, ranges: [] });
    await this.adopt(table);
  }

  private async copyAgain(reason: string): Promise<void> {
    await this.skipToEndOfLog();
    this.change(changesAtComparisonStart(this.at, { kind: 'copy', reason }));
  }

  /**
   * Switches to this table description. An open comparison is closed, to be reopened later, because its rows
   * have the old columns.
   */
  private async adopt(table: TableDescription): Promise<void> {
    const incompatibility = incompatibilityOf(table, this.target);
    if (incompatibility)
      throw new SourceError(
        `${this.database.title}: ${incompatibility}. Undo that, or ingest into a new table.`,
      );
    await this.closeComparison();
    this.copy = new TableCopy(this.database, table);
    this.loggedRows = new LoggedRows(this.database, this.copy);
    this.describedAt = performance.now();
    if (this.hasShapeOf(table)) return;
    this.renamed.note(this.at.shape, shapeOf(table), this.freed);
    this.change({ shape: shapeOf(table), seen: withSeen(this.at.seen, table.columns) });
  }

  /** Reads the table's description from the catalog again, and returns whether it has changed. */
  private async checkCatalog(): Promise<boolean> {
    const table = await this.database.describe();
    this.describedAt = performance.now();
    if (this.hasShapeOf(table)) return false;
    const reason = reasonToCopy(this.at, table);
    await (reason ? this.copyAgain(reason) : this.adopt(table));
    return true;
  }

  private hasShapeOf(table: TableDescription): boolean {
    return JSON.stringify(shapeOf(table)) === JSON.stringify(this.at.shape);
  }

  /**
   * Runs `read`. If the table's description changed meanwhile, discards the rows or the error and returns
   * undefined.
   */
  private async guarded<T>(read: () => Promise<T>): Promise<T | undefined> {
    const [outcome] = await Promise.allSettled([read()]);
    if (await this.checkCatalog()) return undefined;
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  private async copySome(): Promise<Entry[]> {
    this.isVisible ??= inBackground(this.database.awaitVisible());
    if (!this.isVisible()) return sleep(SHORT_WAIT_MS, []);
    const { copy } = this;
    const chunk = await this.guarded(() => copy.next(this.at.ranges));
    if (!chunk) return [];
    this.change({ ranges: chunk.left, equalAt: Date.now() });
    return chunk.rows.map((row) => copiedEntry(copy, row));
  }

  private async follow(): Promise<Entry[]> {
    await this.beginDueComparison();
    await this.openComparison();
    const isReady = (): boolean => this.comparison?.isReady(this.database.ordinalOf(this.at.log)) ?? false;
    const waitMs = isReady() ? 0 : this.comparison ? SHORT_WAIT_MS : LOG_WAIT_MS;
    const entries = this.comparison?.isRemoving ? [] : await this.readLog(waitMs);
    return isReady() ? entries.concat(await this.compareSome(this.comparison!)) : entries;
  }

  private async beginDueComparison(): Promise<void> {
    const due = dueComparison(this.at, this.saved, this.target.request, this.source.reconcileHours);
    if (due?.kind === 'copy') await this.skipToEndOfLog();
    if (due) this.change(changesAtComparisonStart(this.at, due));
  }

  private async openComparison(): Promise<void> {
    const { database, source, target, table } = this;
    const { comparing, seen } = this.at;
    if (!comparing || this.comparison || this.hasUncommitted) return;
    const context = { database, source, target, table, seen, guarded: this.guarded.bind(this) };
    this.comparison = await TableComparison.open(context, comparing);
  }

  private async compareSome(comparison: TableComparison): Promise<Entry[]> {
    const { progress } = comparison;
    const entries = await comparison.step(this.at.log);
    if (comparison.isDone) {
      this.change(changesAtComparisonEnd(this.at, comparison.progress));
      await this.closeComparison();
    } else if (comparison.progress !== progress) this.change({ comparing: comparison.progress });
    return entries;
  }

  private async closeComparison(): Promise<void> {
    await this.comparison?.close();
    this.comparison = undefined;
  }

  private async readLog(waitMs: number): Promise<Entry[]> {
    if (!this.log) {
      const gap = await this.database.gapAt(this.at.log);
      if (gap) await this.copyAgain(gap);
      this.log = await this.database.openLog(this.at.log);
    }
    if (this.backlog.length === 0) this.backlog = await this.log.take(waitMs);
    const [first] = this.backlog;
    if (!first || this.needsNoCatalog(first)) return this.takeEntriesFromBacklog();
    this.freed = first.kind === 'altered' ? first.dropped : first.kind === 'reset' ? (first.freed ?? []) : [];
    await this.handleWithCatalog(first);
    this.freed = [];
    return [];
  }

  /** Whether the event can be handled without asking the catalog. */
  private needsNoCatalog(event: LogEvent): boolean {
    if (event.kind !== 'row') return event.kind === 'boundary' || event.kind === 'drift';
    const fit = this.loggedRows.columnMatchOf(event);
    return fit === 'same' || (fit !== 'other-key' && this.checkedColumns.has(event.columns));
  }

  private async handleWithCatalog(event: LogEvent): Promise<void> {
    if (event.kind === 'reset') return this.copyAgain(event.reason);
    if (event.kind === 'row') {
      if (this.checkedColumns.has(event.columns)) return this.copyAgain('Its primary key has changed.');
      await this.database.awaitVisibleEvents([event]);
      this.checkedColumns.add(event.columns);
    }
    await this.checkCatalog();
    if (event.kind !== 'altered' || this.backlog[0] !== event) return;
    this.backlog.shift();
    const replaced = this.table.columns.find(({ name }) => event.dropped.includes(name.toLowerCase()));
    if (replaced) await this.copyAgain(`The column ${replaced.name} was dropped and added again.`);
  }

  /** Converts the plain events at the head of the backlog into entries, as many as one lookup can serve. */
  private async takeEntriesFromBacklog(): Promise<Entry[]> {
    const { copy, loggedRows, backlog } = this;
    const incomplete: RowEvent[] = [];
    let count = 0;
    for (const event of backlog) {
      if (!this.needsNoCatalog(event) || incomplete.length >= copy.lookupRows) break;
      if (event.kind === 'row' && loggedRows.lookupsOf(event).length > 0) incomplete.push(event);
      count++;
    }
    const found = incomplete.length > 0 ? await this.lookUp(incomplete) : () => undefined;
    if (!found) return [];
    const entries: Entry[] = [];
    const written: InputRow[] = [];
    for (const event of backlog.splice(0, count)) {
      if (event.kind === 'boundary') {
        this.at = { ...this.at, log: event.position };
        this.isInTransaction = false;
      } else if (event.kind === 'drift') this.change({ drift: event.reason });
      else if (event.kind === 'row') {
        const changes = loggedRows.changesOf(event, found);
        this.isInTransaction = true;
        entries.push(entryOf(() => event.place, copy.table.columns, changes));
        if (this.comparison) written.push(...changes.flatMap(rowsOf));
      }
    }
    await this.comparison?.skip(written);
    return entries;
  }

  private async lookUp(events: RowEvent[]): Promise<Awaited<ReturnType<TableCopy['lookUp']>> | undefined> {
    await this.database.awaitVisibleEvents(events);
    return this.guarded(() => this.copy.lookUp(events.flatMap((event) => this.loggedRows.lookupsOf(event))));
  }

  private change(change: Partial<Position>): void {
    this.at = { ...this.at, ...change };
    this.isChanged = true;
  }
}

function isCopying({ ranges, comparing }: Position): boolean {
  return ranges.length > 0 || comparing?.kind === 'copy';
}

function rowsOf(change: RowChange): InputRow[] {
  return change.op === 'upsert' && change.before ? [change.before, change.row] : [change.row];
}
