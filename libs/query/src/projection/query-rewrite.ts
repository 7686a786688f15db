import { messageOf } from '@laketender/common/errors';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { writesSince } from '@laketender/table-format/time-travel/bookmark';
import { checkpointOf } from '@laketender/table-format/write/checkpoints';
import { answerOf } from '../aggregation/answer.ts';
import { loadGroups } from '../aggregation/groups.ts';
import type { Summary } from '../aggregation/summary.ts';
import { Binder } from '../analysis/binder.ts';
import { digestOf } from '../analysis/digest.ts';
import { has, NotIncrementalError } from '../analysis/nodes.ts';
import { reportOf } from '../analysis/report.ts';
import { nameSources, projectionOf } from '../derived-table/plan.ts';
import { schemaDigestOf, WATERMARK, watermarkIn, type Watermark } from '../derived-table/watermark.ts';
import type { Source } from '../scan/stage-source.ts';
import { QueryError } from '../sql/query-error.ts';
import type { Rows, Sandbox } from '../sql/sandbox.ts';
import type { Node } from '../sql/syntax.ts';

/** A projection that the caller may read. */
export interface ProjectionCandidate {
  name: string;
  location: string;
  sql: string;
  maxStalenessSeconds: number;
  /** The projection's source tables, by their names in its SQL. */
  sources: { name: string; location: string }[];
}

/** Whether a candidate projection was used, and why. */
export interface ProjectionVerdict {
  name: string;
  outcome: 'used' | 'mismatch' | 'stale' | 'broken';
  reason: string;
}

export interface RewriteRequest {
  sql: string;
  tree: Node;
  sources: [name: string, source: Source][];
  limits: { rows: number; bytes: number };
}

class StaleProjectionError extends Error {}

/**
 * A cache of projections' summaries, which hold no rows. Analysing a projection's SQL for each query would
 * take as long as answering the query.
 */
const summaries = new Map<string, Summary>();
const MAX_SUMMARIES = 200;

/**
 * Answers a query from the first projection that can, and reports why the earlier ones could not. A fault of
 * a projection never fails the query.
 */
export async function answerFromProjections(
  sandbox: Sandbox,
  question: RewriteRequest,
  offers: ProjectionCandidate[],
): Promise<{ rows?: Rows; verdicts: ProjectionVerdict[] }> {
  const verdicts: ProjectionVerdict[] = [];
  for (const offer of offers) {
    try {
      const { rows, reason } = await answerFrom(sandbox, question, offer);
      return { rows, verdicts: [...verdicts, { name: offer.name, outcome: 'used', reason }] };
    } catch (error) {
      const outcome =
        error instanceof NotIncrementalError || error instanceof QueryError
          ? 'mismatch'
          : error instanceof StaleProjectionError
            ? 'stale'
            : 'broken';
      verdicts.push({ name: offer.name, outcome, reason: messageOf(error) });
    }
  }
  return { verdicts };
}

async function answerFrom(
  sandbox: Sandbox,
  question: RewriteRequest,
  offer: ProjectionCandidate,
): Promise<{ rows: Rows; reason: string }> {
  const table = await openTable(offer.location);
  const watermark = watermarkIn(await checkpointOf(table, WATERMARK));
  if (!watermark?.groups || watermark.sql !== digestOf(offer.sql))
    throw new StaleProjectionError('It is not built yet.');
  const marks = offer.sources.map(({ name }) => watermark.sources.find((each) => each.name === name)!);
  const binder = await Binder.open(
    sandbox,
    marks.map(({ columns }) => columns),
  );
  if (has(question.tree, binder.functions.isRandom)) throw new NotIncrementalError('The query is random.');
  const placeIn =
    (named: { name: string; location: string }[]) =>
    (name: string): number => {
      const found = named.find((each) => each.name.toLowerCase() === name.toLowerCase());
      return offer.sources.findIndex(({ location }) => location === found?.location);
    };
  const sourceOf = placeIn(question.sources.map(([name, { location }]) => ({ name, location })));
  await nameSources(
    sandbox,
    question.sources.map(([name]) => [name, binder.emptyView(sourceOf(name))]),
  );
  const wanted = await binder.describe(question.sql, 'The query does not fit its columns.');
  const asked = await reportOf(binder, binder.marked(question.tree, sourceOf)).catch((error: unknown) => {
    throw error instanceof NotIncrementalError
      ? new NotIncrementalError(`The query is beyond a projection. ${error.message}`)
      : error;
  });
  const identity = digestOf(
    offer.sql,
    offer.sources,
    marks.map(({ columns }) => columns),
  );
  const kept =
    summaries.get(identity) ??
    (await projectionOf(binder, binder.marked(await sandbox.parse(offer.sql), placeIn(offer.sources))));
  if (summaries.size >= MAX_SUMMARIES) summaries.clear();
  summaries.set(identity, kept);
  if (watermark.groups.layout !== (await kept.digest(binder)))
    throw new Error('Another release has built it.');

  const groups = sandbox.newName('groups');
  const sql = await answerOf(binder, { asked, kept, groups });
  const reason = await freshnessOf(offer, marks, question.sources);
  await loadGroups(binder, kept, table.storage, watermark.groups, groups);
  const rows = await sandbox.answer(sql, question.limits);
  if (rows.types.join() !== wanted.map(({ type }) => String(type)).join())
    throw new NotIncrementalError('Its answer would have other types.');
  return { rows: { ...rows, columns: wanted.map(({ name }) => name) }, reason };
}

/**
 * Describes how far the projection lags, and throws `StaleProjectionError` if it cannot be used. Reads the sources' current
 * timelines, rather than relying on the last observation.
 */
async function freshnessOf(
  offer: ProjectionCandidate,
  marks: Watermark['sources'],
  sources: RewriteRequest['sources'],
): Promise<string> {
  let lagMs: number | undefined;
  for (const [i, { name, location }] of offer.sources.entries()) {
    const table = await openTable(location, sources.find(([, each]) => each.location === location)![1]);
    const writes = await writesSince(table, marks[i]!.bookmark);
    if (!writes) throw new StaleProjectionError(`A restore or a rollback has undone a write of ${name}.`);
    if (marks[i]!.schema !== (await schemaDigestOf(table)))
      throw new StaleProjectionError(`The columns of ${name} have changed.`);
    for (const { instant } of writes.filter(({ changesRows }) => changesRows)) {
      const file = await table.storage.stat(table.timeline.pathOf(instant));
      lagMs = Math.max(lagMs ?? 1, table.storage.now() - (file?.modifiedMs ?? 0));
      if (lagMs > offer.maxStalenessSeconds * 1000)
        throw new StaleProjectionError(
          `It lacks the write ${instant.time} of ${name}, and may be ${offer.maxStalenessSeconds} s behind.`,
        );
    }
  }
  return lagMs === undefined
    ? 'It reflects the latest commit.'
    : `It is ${Math.ceil(lagMs / 1000)} s behind, and may be ${offer.maxStalenessSeconds}.`;
}
