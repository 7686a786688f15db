import type { Page } from '@laketender/contracts/paging';
import type {
  InstantDetail,
  InstantFile,
  InstantFilesQuery,
  InstantQuery,
  TimelineEntry,
} from '@laketender/contracts/table-contents';
import type { Savepoint, TimelineQuery } from '@laketender/contracts/timeline';
import { iso, sum } from '@laketender/observer/quantities';
import { attemptSignsOf } from '@laketender/services/table-watch/attempts';
import { filesNamedBy } from '@laketender/services/table-watch/instant-files';
import type { TimelineView } from '@laketender/services/table-watch/table-watch';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { summarizeArchived, type InstantSummary } from '@laketender/table-format/instants/instant-summary';
import { readSavepoint, savepointInstantsOf } from '@laketender/table-format/instants/savepoint-metadata';
import { epochMsOf } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { completedActionOf } from '@laketender/table-format/timeline/instant';
import { NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, pageThrough, toPage } from '../http/paging.ts';

export async function activeInstants(
  { table, instants }: TimelineView,
  query: TimelineQuery,
): Promise<Page<TimelineEntry>> {
  const { items, next } = pageThrough(
    instants,
    query,
    ({ instant }) => `${instant.time}\0${completedActionOf(instant.action)}`,
  );
  return { items: await Promise.all(items.map((summary) => entryOf(table, summary))), next };
}

export async function archivedInstants(
  { table, clock }: TimelineView,
  { cursor, limit, order }: TimelineQuery,
): Promise<Page<TimelineEntry>> {
  const last = keyAfter(cursor, z.string().regex(/^\d+$/));
  const range = order === 'desc' ? { before: last, newestFirst: true } : { after: last };
  const archived = await readArchivedInstants(table, {
    ...range,
    limit: limit + 1,
    withCommits: true,
  });
  const entries = archived.map((instant): TimelineEntry => {
    const { time, action, completionTime, commit } = instant;
    const { kind, isOurs } = summarizeArchived(instant);
    return {
      time,
      action,
      state: 'completed',
      completionTime,
      kind,
      operation: commit?.operationType ?? null,
      startedAt: iso(epochMsOf(clock, time)),
      endedAt: iso(epochMsOf(clock, completionTime ?? time)),
      // The record that Spark ran a service for Laketender is lost when the instant is archived.
      runBy: isOurs ? 'laketender' : kind === 'write' ? 'other' : null,
    };
  });
  return toPage(entries, limit, ({ time }) => time);
}

export async function savepoints(table: HudiTable, query: TimelineQuery): Promise<Page<Savepoint>> {
  const { items: instants, next } = pageThrough(savepointInstantsOf(table), query, ({ time }) => time);
  const items: Savepoint[] = [];
  for (const instant of instants) {
    const { time, createdBy, createdMs, comment, files } = await readSavepoint(table, instant);
    items.push({
      instant: time,
      createdBy,
      createdAt: iso(createdMs),
      comment,
      files: sum([...files.values()], ({ length }) => length),
    });
  }
  return { items, next };
}

export async function instantDetail(
  view: TimelineView,
  time: string,
  query: InstantQuery,
): Promise<InstantDetail> {
  const summary = find(view, time, query);
  const files = await filesNamedBy(view.table, summary.instant);
  const total = (of: keyof InstantDetail['written']): number => sum(files, ({ stats }) => stats?.[of] ?? 0);
  return {
    ...(await entryOf(view.table, summary)),
    partitions: new Set(files.map(({ partition }) => partition)).size,
    files: files.length,
    written: {
      bytes: total('bytes'),
      rows: total('rows'),
      inserts: total('inserts'),
      updates: total('updates'),
      deletes: total('deletes'),
    },
  };
}

export async function instantFiles(
  view: TimelineView,
  time: string,
  query: InstantFilesQuery,
): Promise<Page<InstantFile>> {
  const files = await filesNamedBy(view.table, find(view, time, query).instant);
  return pageThrough(files, query, ({ partition, fileId, name, role }) =>
    [partition, fileId, name, role].join('\0'),
  );
}

function find({ instants }: TimelineView, time: string, { action }: InstantQuery): InstantSummary {
  const isMeant = ({ instant }: InstantSummary): boolean =>
    action === undefined
      ? instant.action !== 'savepoint'
      : completedActionOf(instant.action) === completedActionOf(action);
  const found = instants.find((each) => each.instant.time === time && isMeant(each));
  if (!found)
    throw new NotFoundException(
      `The active timeline has no ${action ?? 'instant'} at ${time}. It may have been archived or rolled back.`,
    );
  return found;
}

async function entryOf({ storage }: HudiTable, summary: InstantSummary): Promise<TimelineEntry> {
  const { instant, kind, operation, startedMs, endedMs, isOurs } = summary;
  const { time, action, state, completionTime } = instant;
  const entry = { time, action, state, completionTime, kind, operation, startedAt: iso(startedMs) };
  if (endedMs !== null)
    return {
      ...entry,
      endedAt: iso(endedMs),
      runBy: isOurs ? 'laketender' : kind === 'savepoint' ? null : 'other',
    };
  const { attemptBy } = await attemptSignsOf(storage, { time, state, kind }, isOurs);
  return { ...entry, endedAt: null, runBy: attemptBy };
}
