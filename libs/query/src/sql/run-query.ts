import { isDeepStrictEqual } from 'node:util';
import { LaketenderError } from '@laketender/common/errors';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { identifier, scratchScan } from '@laketender/engine/duckdb/sql';
import { totalOf } from '@laketender/engine/run/file-totals';
import { isMetaField } from '@laketender/table-format/avro/table-schema';
import { CleanedAwayError } from '@laketender/table-format/time-travel/table-history';
import { UnreadableTimeError } from '@laketender/table-format/time-travel/user-times';
import { answerFromProjections, type Offer, type Verdict } from '../derive/rewrite.ts';
import { suggestionFor, type Suggestion } from '../derive/suggest.ts';
import { QueryError } from './query-error.ts';
import { needsOf, type Needs, type Reference } from './references.ts';
import { Sandbox, type Rows } from './sandbox.ts';
import { stageSource, type Source, type StagedSource } from './stage-source.ts';
import { HISTORY_FUNCTIONS } from './syntax.ts';

export interface QueryOptions {
  /** Resolves each name for this caller, to null if it names nothing that the caller may read. */
  lookUp(names: string[]): Promise<(Source | null)[]>;
  /**
   * Returns the projections of exactly the tables that were looked up. If unset, no projection is used or
   * suggested.
   */
  offers?: (() => Offer[]) | undefined;
  /** An unused sandbox to run in. The caller opens and closes it while no query is waiting. */
  sandbox?: Sandbox | undefined;
  mostRows: number;
  mostBytes: number;
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface QueryResult extends Rows {
  /** How many files were read and skipped. Null if the caller is not allowed to know. */
  files: { read: number; skipped: number; bytesRead: number; bytesSkipped: number } | null;
  /** Where each of the query's incremental reads and change feeds ended. */
  ranges: { table: string; until: string; heldBy: string | null }[];
  /** The outcome for each projection that was tried. */
  verdicts: Verdict[];
  /** A projection that would answer the query. Set only for a slow query. */
  suggestion: Suggestion | null;
}

const MAX_SOURCES = 32;
const MAX_CANDIDATES = 40;
const SLOW_MS = 100;
const NO_FILES = { read: 0, skipped: 0, bytesRead: 0, bytesSkipped: 0 };

export function openSandbox({
  memoryBytes = DEFAULT_MEMORY_BYTES,
  signal,
}: Pick<QueryOptions, 'memoryBytes' | 'signal'>): Promise<Sandbox> {
  return Sandbox.open({ memoryBytes: shareMemory(memoryBytes, 1).memoryBytes, signal });
}

/** Answers a user's SELECT. The rows that the user may see are merged and staged before the SQL runs. */
export async function runQuery(sql: string, options: QueryOptions): Promise<QueryResult> {
  const { signal, memoryBytes = DEFAULT_MEMORY_BYTES } = options;
  const sandbox = options.sandbox ?? (await openSandbox(options));
  try {
    const [tree, start] = [await sandbox.parse(sql), performance.now()];
    const needs = needsOf(tree, options.mostRows);
    const sources = await sourcesOf(needs, options);
    const most = { rows: options.mostRows, bytes: options.mostBytes };
    const isOfTables =
      sources.length > 0 && !sources.some(([{ call }, { pin, guard }]) => call ?? pin ?? guard?.view);
    const offers = isOfTables ? options.offers?.() : undefined;
    const named = sources.map(([{ name }, source]): [string, Source] => [name, source]);
    const { rows: projected, verdicts } = await answerFromProjections(
      sandbox,
      { sql, tree, sources: named, most },
      offers ?? [],
    );
    if (projected) return { ...projected, files: NO_FILES, ranges: [], verdicts, suggestion: null };

    const staged: (StagedSource & { name: string })[] = [];
    for (const [reference, source] of sources) {
      const each = await stageSource(sandbox, source, reference, needs, { memoryBytes, signal }).catch(
        (error: unknown) => {
          throw source.isSecret && !signal?.aborted ? withoutDetails(error, reference) : error;
        },
      );
      await sandbox.define(
        `CREATE OR REPLACE VIEW ${identifier(reference.alias)} AS FROM ${scratchScan(each.files)}`,
      );
      staged.push({ ...each, name: reference.name });
    }
    if (sources.some(([{ call }]) => call)) await defineHistoryFunctions(sandbox);
    const rows = await sandbox.answer(sql, most).catch((error: unknown) => {
      throw withCandidates(
        error,
        staged.flatMap(({ columns }) => columns),
      );
    });
    const needsSuggestion =
      offers &&
      verdicts.every(({ outcome }) => outcome === 'mismatch') &&
      performance.now() - start >= SLOW_MS;
    const [read, skipped] = [
      totalOf(staged.map((each) => each.read)),
      totalOf(staged.map((each) => each.skipped)),
    ];
    const files = {
      read: read.files,
      skipped: skipped.files,
      bytesRead: read.bytes,
      bytesSkipped: skipped.bytes,
    };
    return {
      ...rows,
      files: sources.some(([, { isSecret, guard }]) => isSecret && guard?.view) ? null : files,
      ranges: staged.flatMap(({ name, range }) => (range ? { table: name, ...range } : [])),
      verdicts,
      suggestion: needsSuggestion
        ? await suggestionFor(
            sandbox,
            tree,
            named.map(([name]) => name),
            // A failure to suggest a projection must not fail the query.
          ).catch(() => null)
        : null,
    };
  } finally {
    if (!options.sandbox) await sandbox.close();
  }
}

export async function sourcesOf(
  { references }: Needs,
  options: Pick<QueryOptions, 'lookUp'>,
): Promise<[Reference, Source][]> {
  const names = references.flatMap(({ name, spellings }) => [name, ...spellings]);
  if (names.length > MAX_SOURCES * 8) throw tooManySources();
  const sources = new Map((await options.lookUp(names)).map((source, i) => [names[i], source]));
  const found = references.flatMap((reference): [Reference, Source][] => {
    const [source, name] = [sources.get(reference.name), JSON.stringify(reference.name)];
    const other = reference.spellings.find((spelling) => !isDeepStrictEqual(sources.get(spelling), source));
    if (other !== undefined)
      throw new QueryError(
        'invalid',
        `${name} and ${JSON.stringify(other)} differ only by case, so one query cannot read both.`,
      );
    if (!source && reference.isOptional) return [];
    if (!source)
      throw new QueryError('unknown-name', `No table, snapshot or view that you may read is named ${name}.`);
    if (reference.call && (source.pin || source.guard?.view))
      throw new QueryError(
        'forbidden',
        `${reference.call.function} reads tables, and ${name} is a snapshot or a view.`,
      );
    return [[reference, source]];
  });
  if (found.length > MAX_SOURCES) throw tooManySources();
  return found;
}

/**
 * Replaces DuckDB's "Candidate bindings" in an error with the tables' columns. DuckDB sees only the columns
 * that the query names, so it cannot say which was meant.
 */
export function withCandidates(cause: unknown, columns: string[]): unknown {
  if (!(cause instanceof QueryError)) return cause;
  const names = [...new Set(columns.filter((name) => !isMetaField(name)))];
  const listed = `${names.slice(0, MAX_CANDIDATES).join(', ')}${names.length > MAX_CANDIDATES ? ', …' : ''}`;
  const message = cause.message.replace(/^Candidate bindings:.*$/m, () => `Its tables have ${listed}.`);
  return new QueryError(cause.kind, message, { cause });
}

function tooManySources(): QueryError {
  return new QueryError('limit', `A query can read at most ${MAX_SOURCES} tables.`);
}

/**
 * Replaces an error with a generic one, since its message can quote a value, a path or the guard's own SQL.
 */
function withoutDetails(cause: unknown, { name }: Reference): unknown {
  if (cause instanceof CleanedAwayError || cause instanceof UnreadableTimeError) return cause;
  return new LaketenderError(`${JSON.stringify(name)} cannot be read. An admin's query of it shows why.`, {
    cause,
  });
}

/** Defines a macro for each history function, which reads the view that `aliasOfCall` names. */
async function defineHistoryFunctions(sandbox: Sandbox): Promise<void> {
  for (const name of Object.keys(HISTORY_FUNCTIONS)) {
    const alias = `concat_ws('_', '${name}', hex(source), hex(first), hex(CAST(last AS VARCHAR)))`;
    await sandbox.define(
      `CREATE MACRO ${name}(source, first, last := NULL) AS TABLE FROM query_table(${alias})`,
    );
  }
}
