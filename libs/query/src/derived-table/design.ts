import { isMetaField, parseSchema } from '@laketender/table-format/avro/table-schema';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { emptySchema, evolveSchema } from '@laketender/table-format/record/schema-evolution';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { earliestOf } from '@laketender/table-format/time-travel/bookmark';
import { ROW_KEY } from '../aggregation/answer.ts';
import { SourceTable } from '../incremental/source-table.ts';
import { sourcesOf, withCandidates, type SourceResolver } from '../scan/resolve-sources.ts';
import { QueryError } from '../sql/query-error.ts';
import { needsOf } from '../sql/references.ts';
import { openSandbox, type SandboxOptions } from '../sql/sandbox.ts';
import { columnsOfSource, planOf, whyFullOf, type DerivedKind } from './plan.ts';
import { storedColumnsOf } from './results.ts';
import { checkFit, keyColumnOf } from './target-columns.ts';

export interface DerivedDefinition {
  kind: DerivedKind;
  name: string;
  sql: string;
  /** The key columns. Ignored for a projection, which has a generated key. */
  key: string[];
  partitionBy: string[];
}

/** All that is known of a derived table before it is built. */
export interface Design {
  /** The source tables, by their names in the SQL, each with the time from which it must stay readable. */
  sources: { name: string; location: string; keepFrom: string }[];
  /** The source columns that the SQL may read, in lower case. Null if it may read any column. */
  reads: string[] | null;
  /** The derived table's Avro schema. */
  schema: string;
  columns: string[];
  /** The stored table's columns that the SQL does not produce. */
  dropped: string[];
  key: string[];
  partitionBy: string[];
  /** Why every refresh must be a full one. Null if the table can be refreshed incrementally. */
  whyFull: string | null;
  nondeterministic: string[];
}

/**
 * Works out a derived table's design without reading any rows. `stored` is the existing table that is to hold
 * the result, if there is one. `assumed` maps the locations of some sources to Avro schemas to use instead of
 * their own.
 */
export async function designDerived(
  { kind, name, sql, key, partitionBy }: DerivedDefinition,
  options: SourceResolver & SandboxOptions,
  stored?: HudiTable,
  assumed: Record<string, string> = {},
): Promise<Design> {
  const sandbox = await openSandbox(options);
  try {
    const tree = await sandbox.parse(sql);
    const needs = needsOf(tree, Infinity);
    const found = await sourcesOf(needs, options);
    const past = found.find(([{ call }, { pin, guard }]) => call ?? pin ?? guard?.view);
    if (past)
      throw new QueryError(
        'invalid',
        `A ${kind} follows tables, so it cannot read a snapshot, a view or the history of ${past[0].name}.`,
      );
    if (found.length === 0) throw new QueryError('invalid', `A ${kind} must read a table.`);
    const sourceTables = await Promise.all(
      found.map(([reference, source]) => {
        const schema = assumed[source.location];
        return SourceTable.open({
          ...source,
          name: reference.name,
          assumed: schema === undefined ? undefined : parseSchema(schema, reference.name),
        });
      }),
    );
    const sources = sourceTables.map(({ name, bookmark }, i) => ({
      name,
      location: found[i]![1].location,
      keepFrom: earliestOf(bookmark),
    }));
    const plan = await planOf(sandbox, kind, sql, sourceTables).catch(async (error: unknown) => {
      const columns = await Promise.all(sourceTables.map(columnsOfSource));
      throw withCandidates(
        error,
        columns.flat().map(([column]) => column),
      );
    });
    const columns = storedColumnsOf(kind, plan);
    const keys = {
      key: kind === 'projection' ? [ROW_KEY] : key.map((each) => keyColumnOf(columns, each).name),
      partitionBy: partitionBy.map((each) => keyColumnOf(columns, each, true).name),
    };
    const storedSchema = stored && (await declaredSchemaOf(stored))!;
    if (storedSchema) checkFit(columns, storedSchema, stored.config);
    const dropped = (storedSchema?.fields ?? [])
      .map((field) => field.name)
      .filter((each) => !isMetaField(each) && positionOfColumn(columns, each) < 0);
    const schema = evolveSchema(emptySchema(name), columns, {
      widensDecimals: false,
      pinned: [],
    });
    // A meta column repeats the values of other columns, so reading one counts as reading any column.
    const reads = needs.names && [...needs.names];
    return {
      sources,
      ...keys,
      schema: schema.text,
      columns: schema.fields.map((field) => field.name),
      reads: reads?.some((each) => isMetaField(each)) ? null : reads,
      dropped,
      whyFull: await whyFullOf(plan),
      nondeterministic: plan.nondeterministic,
    };
  } finally {
    await sandbox.close();
  }
}
