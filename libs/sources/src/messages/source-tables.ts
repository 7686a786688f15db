import { minimatch } from 'minimatch';
import { SourceError } from '../source-error.ts';
import type { TopicFacts } from './topic-facts.ts';

/**
 * Says whether an event is of the table to follow, given its database, its schema if it has one, and its
 * table.
 */
export type TableFilter = (database: unknown, schema: unknown, table: unknown) => boolean;

/**
 * `wanted` is a table's name, optionally qualified by its schema or database. A pattern with `*` accepts
 * every table that matches. Otherwise only the first table that matches is accepted, since rows of two tables
 * with the same key would overwrite each other.
 */
export function tableFilter(wanted: string | undefined, pins: TopicFacts): TableFilter {
  const verdicts = new Map<string, boolean>();
  const isPattern = wanted?.includes('*') ?? false;
  const matches = ([database, schema, table]: string[]): boolean =>
    [[table], [schema, table], [database, table], [database, schema, table]]
      .map((parts) => parts.join('.'))
      .some((name) => (isPattern ? minimatch(name, wanted!, { dot: true }) : name === (wanted ?? name)));

  const decide = (parts: string[]): boolean => {
    if (!matches(parts)) return false;
    if (isPattern) return true;
    const pinned = (pins.table ??= parts);
    if (parts.every((part, i) => part === pinned[i] || part === '' || pinned[i] === '')) return true;
    // As in PostgreSQL, an unqualified name means the table in the schema `public`.
    if (wanted === pinned[2] && pinned[1] === 'public' && parts[1] !== 'public') return false;
    const [first, second] = [pinned, parts].map((each) => each.filter(Boolean).join('.'));
    if (!matches(pinned))
      throw new SourceError(`The table has rows of ${first}. Ingest ${second} into a new table.`);
    throw new SourceError(
      `The topic has change events of ${first} and of ${second}. Set the source's table to one of these names, ` +
        'or to a pattern with * that takes both.',
    );
  };
  return (...given) => {
    const parts = given.map((part) => (typeof part === 'string' ? part : ''));
    const name = parts.join('\0');
    if (!verdicts.has(name)) verdicts.set(name, decide(parts));
    return verdicts.get(name)!;
  };
}
