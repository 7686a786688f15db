import { LaketenderError } from '@laketender/common/errors';
import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { identifier, scratchScan } from '@laketender/engine/duckdb/sql';
import { totalOf } from '@laketender/engine/run/file-totals';
import { CleanedAwayError } from '@laketender/table-format/time-travel/table-history';
import { UnreadableTimeError } from '@laketender/table-format/time-travel/user-times';
import {
  answerFromProjections,
  type ProjectionCandidate,
  type ProjectionVerdict,
} from './projection/query-rewrite.ts';
import { suggestionFor, type Suggestion } from './projection/suggest.ts';
import { sourcesOf, withCandidates, type SourceResolver } from './scan/resolve-sources.ts';
import { stageSource, type Source, type StagedSource } from './scan/stage-source.ts';
import { needsOf, type Reference } from './sql/references.ts';
import { openSandbox, Sandbox, type Rows, type SandboxOptions } from './sql/sandbox.ts';
import { HISTORY_FUNCTIONS } from './sql/syntax.ts';

export interface QueryOptions extends SourceResolver, SandboxOptions {
  /**
   * Returns the projections of exactly the tables that were looked up. If unset, no projection is used or
   * suggested.
   */
  offers?: (() => ProjectionCandidate[]) | undefined;
  /** An unused sandbox to run in. The caller opens and closes it while no query is waiting. */
  sandbox?: Sandbox | undefined;
  maxRows: number;
  maxBytes: number;
}

export interface QueryResult extends Rows {
  /** How many files were read and skipped. Null if the caller is not allowed to know. */
  files: { read: number; skipped: number; bytesRead: number; bytesSkipped: number } | null;
  /** Where each of the query's incremental reads and change feeds ended. */
  ranges: { table: string; until: string; heldBy: string | null }[];
  /** The outcome for each projection that was tried. */
  verdicts: ProjectionVerdict[];
  /** A projection that would answer the query. Set only for a slow query. */
  suggestion: Suggestion | null;
}

const SLOW_MS = 100;
const NO_FILES = { read: 0, skipped: 0, bytesRead: 0, bytesSkipped: 0 };

/** Answers a user's SELECT. The rows that the user may see are merged and staged before the SQL runs. */
export async function runQuery(sql: string, options: QueryOptions): Promise<QueryResult> {
  const { signal, memoryBytes = DEFAULT_MEMORY_BYTES } = options;
  const sandbox = options.sandbox ?? (await openSandbox(options));
  try {
    const tree = await sandbox.parse(sql);
    const start = performance.now();
    const needs = needsOf(tree, options.maxRows);
    const sources = await sourcesOf(needs, options);
    const limits = { rows: options.maxRows, bytes: options.maxBytes };
    const isOfTables =
      sources.length > 0 && !sources.some(([{ call }, { pin, guard }]) => call ?? pin ?? guard?.view);
    const offers = isOfTables ? options.offers?.() : undefined;
    const named = sources.map(([{ name }, source]): [string, Source] => [name, source]);
    const { rows: projected, verdicts } = await answerFromProjections(
      sandbox,
      { sql, tree, sources: named, limits },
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
    const rows = await sandbox.answer(sql, limits).catch((error: unknown) => {
      throw withCandidates(
        error,
        staged.flatMap(({ columns }) => columns),
      );
    });
    const needsSuggestion =
      offers &&
      verdicts.every(({ outcome }) => outcome === 'mismatch') &&
      performance.now() - start >= SLOW_MS;
    const read = totalOf(staged.map((each) => each.read));
    const skipped = totalOf(staged.map((each) => each.skipped));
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
