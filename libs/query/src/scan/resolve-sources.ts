import { isDeepStrictEqual } from 'node:util';
import { isMetaField } from '@laketender/table-format/avro/table-schema';
import { QueryError } from '../sql/query-error.ts';
import type { Needs, Reference } from '../sql/references.ts';
import type { Source } from './stage-source.ts';

export interface SourceResolver {
  /** Resolves each name for this caller, to null if it names nothing that the caller may read. */
  lookUp(names: string[]): Promise<(Source | null)[]>;
}

const MAX_SOURCES = 32;

const MAX_CANDIDATES = 40;

/** Resolves the tables that a query names. Refuses a name that the caller may not read. */
export async function sourcesOf(
  { references }: Needs,
  options: SourceResolver,
): Promise<[Reference, Source][]> {
  const names = references.flatMap(({ name, spellings }) => [name, ...spellings]);
  if (names.length > MAX_SOURCES * 8) throw tooManySources();
  const sources = new Map((await options.lookUp(names)).map((source, i) => [names[i], source]));
  const found = references.flatMap((reference): [Reference, Source][] => {
    const source = sources.get(reference.name);
    const name = JSON.stringify(reference.name);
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
