import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { WritableStorage } from '@laketender/storage/storage';
import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import { tableForSchemaAt } from '@laketender/table-format/file-system-view/resolve-schema';
import { resolveClock, type TimelineClock } from '@laketender/table-format/table/clock';
import { openTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { Timeline } from '@laketender/table-format/timeline/timeline';
import { Publisher, type AttemptTicket } from '@laketender/table-format/transaction/publisher';
import type { DuckDbPoolOptions } from '../duckdb/pool.ts';
import { shapeWith, type TableShape } from '../merge/table-shape.ts';

// A rewrite is split into units (compaction-units.ts and clustering-units.ts), which are plain data, as their
// results are. The process that has claimed the plan can run them itself, or send them elsewhere together with
// a `RewritePlan`. Either way, that process alone commits.

/** What units run against. One site serves any number of units of its plan. */
export interface RewriteSite extends Pick<DuckDbPoolOptions, 'memoryBytes' | 'signal'> {
  shape: TableShape;
  clock: TimelineClock;
  instantTime: string;
  publisher: Pick<Publisher, 'stagingPath' | 'publish'>;
}

/** What another process needs in order to open a site, as plain JSON. */
export interface RewritePlan {
  location: string;
  timezone: string | undefined;
  writer: WriterDeclaration | undefined;
  /** The timeline and schemas as the claiming process saw them, so that later writes change no unit's result. */
  instants: Instant[];
  schema: TableSchema;
  fileSchema: TableSchema;
  ticket: AttemptTicket;
}

/** The result of units that ran in another process. The attempt must adopt the `published` paths before it commits. */
export interface RemoteResult<Result> {
  result: Result;
  published: string[];
}

export function rewritePlanOf({ table, schema, fileSchema }: TableShape, ticket: AttemptTicket): RewritePlan {
  const { storage, timezone, writer, timeline } = table;
  return {
    location: storage.location,
    timezone,
    writer,
    instants: [...timeline.instants],
    schema,
    fileSchema,
    ticket,
  };
}

/** Opens the table of a plan that another process has claimed, and has `run` run units on it. `storage` is the table's. */
export async function atRemoteSite<Result>(
  plan: RewritePlan,
  storage: WritableStorage,
  resources: Pick<RewriteSite, 'memoryBytes' | 'signal'>,
  run: (site: RewriteSite) => Promise<Result>,
): Promise<RemoteResult<Result>> {
  const { instants, schema, fileSchema, ticket, timezone, writer } = plan;
  const opened = await openTable(storage, { timezone, writer });
  const table = { ...opened, timeline: new Timeline(storage, opened.timeline.layout, instants) };
  const declaring = await tableForSchemaAt(table, ticket.time);
  const shape = { ...(await shapeWith(table, schema, [], declaring)), schema, fileSchema };
  const clock = await resolveClock(table);
  const publisher = await Publisher.join(storage, ticket, resources.signal);
  try {
    const result = await publisher.fenced(() =>
      run({ ...resources, shape, clock, instantTime: ticket.time, publisher }),
    );
    return { result, published: [...publisher.published] };
  } finally {
    await publisher.staging.close();
  }
}
