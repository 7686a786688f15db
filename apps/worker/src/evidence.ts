import type { Service } from '@laketender/contracts/services/declarations';
import type { Baseline, WorkOrder } from '@laketender/contracts/work';
import { readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { DELETE_PARTITION, readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import { readSavepoint } from '@laketender/table-format/instants/savepoint-metadata';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';

export interface Recovery {
  /** The completed steps, in words, such as "the compaction 20240131120000000". */
  done: string[];
  /** What the job may have left to do. */
  rest: 'all' | 'pending' | 'none';
}

/** How a service's work shows on the timeline. */
interface Evidence {
  baseline(table: HudiTable): Baseline | Promise<Baseline>;
  since(table: HudiTable, baseline: Baseline, order: WorkOrder): Recovery | Promise<Recovery>;
}

interface Planned {
  noun: string;
  /** The action that the service's instants have once they are completed. */
  action: string;
  /** Reads the extra metadata of an instant's plan. Returns undefined for an instant of another service. */
  notesOf: (table: HudiTable, instant: Instant) => Promise<Record<string, string> | undefined>;
  /** What the job has left to do once a plan that it made itself is complete. */
  rest: Recovery['rest'];
}

export const EVIDENCE: Record<Exclude<Service, 'trial' | 'repair'>, Evidence> = {
  compaction: planned({
    noun: 'compaction',
    action: 'commit',
    rest: 'pending',
    notesOf: async ({ timeline }, instant) =>
      instant.files.requested?.includes('.compaction.')
        ? (await timeline.compactionPlan(instant)).extraMetadata
        : undefined,
  }),
  clustering: planned({
    noun: 'clustering',
    action: 'replacecommit',
    rest: 'pending',
    notesOf: async (table, instant) => (await readReplaceRequest(table, instant))?.clustering?.extraMetadata,
  }),
  cleaning: planned({
    noun: 'clean',
    action: 'clean',
    rest: 'all',
    notesOf: async (table, instant) => (await readCleanPlan(table, instant)).extraMetadata,
  }),
  expiry: planned({
    noun: 'expiry',
    action: 'replacecommit',
    rest: 'none',
    async notesOf(table, instant) {
      const request = await readReplaceRequest(table, instant);
      const isOurs = request?.operationType === DELETE_PARTITION && PLANNER_KEY in request.extraMetadata;
      return isOurs ? request.extraMetadata : undefined;
    },
  }),

  archival: {
    baseline: ({ timeline }) => ({ done: timesOf(timeline.completedWrites.slice(0, 1)), pending: [] }),
    since: ({ timeline }, { done }) => ({
      done: done
        .filter((time) => !timeline.writeAt(time))
        .map((time) => `the archival of the instants from ${time} on`),
      rest: 'all',
    }),
  },
  rollback: {
    baseline: (table) => ({ done: [], pending: timesOf(table.timeline.pendingWrites.filter(isUndoable)) }),
    since({ timeline }, { pending }, { request }) {
      const named = 'instant' in request ? request.instant : undefined;
      const undone = pending.filter(
        (time) => (named ?? time) === time && !isUndoable(timeline.writeAt(time)),
      );
      return { done: undone.map((time) => `the rollback of ${time}`), rest: 'all' };
    },
  },
  restore: {
    baseline: (table) => ({ done: timesOf(completed(table, 'restore')), pending: [] }),
    since: (table, baseline) => ({
      done: newlyCompleted(table, 'restore', baseline).map(({ time }) => `the restore ${time}`),
      rest: 'none',
    }),
  },
  metadata: {
    baseline: async (table) => ({ done: await metadataServicesOf(table), pending: [] }),
    since: async (table, { done }) => ({
      done: (await metadataServicesOf(table)).filter((each) => !done.includes(each)),
      rest: 'all',
    }),
  },
  savepoint: {
    baseline: savepointBaseline,
    async since(table, baseline, { requestedBy }) {
      const made = await Promise.all(
        newlyCompleted(table, 'savepoint', baseline).map((each) => readSavepoint(table, each)),
      );
      return {
        done: made
          .filter(({ createdBy }) => createdBy === requestedBy)
          .map(({ time }) => `the savepoint ${time}`),
        rest: 'none',
      };
    },
  },
  'savepoint-deletion': {
    baseline: savepointBaseline,
    since: ({ timeline }, { done }, { request }) => ({
      done: done
        .filter(
          (time) =>
            'instant' in request && time === request.instant && !timeline.instantAt(time, 'savepoint'),
        )
        .map((time) => `the deletion of the savepoint ${time}`),
      rest: 'none',
    }),
  },
};

/** A job's plans are those that were pending when it started, and those that Laketender has made since. */
function planned({ noun, action, notesOf, rest }: Planned): Evidence {
  return {
    baseline: (table) => ({
      done: timesOf(completed(table, action)),
      pending: timesOf(table.timeline.instants.filter(({ state }) => state !== 'completed')),
    }),
    async since(table, baseline) {
      const recovery: Recovery = { done: [], rest: 'all' };
      for (const instant of newlyCompleted(table, action, baseline)) {
        const notes = await notesOf(table, instant);
        const wasPending = baseline.pending.includes(instant.time);
        if (!notes || !(wasPending || PLANNER_KEY in notes)) continue;
        if (action === 'replacecommit' && (await wasDropped(table, instant))) continue;
        recovery.done.push(`the ${noun} ${instant.time}`);
        if (!wasPending) recovery.rest = rest;
      }
      return recovery;
    },
  };
}

/**
 * Whether a clustering or an expiry gave way to a writer. Its instant then completes and replaces nothing.
 */
async function wasDropped({ timeline }: HudiTable, instant: Instant): Promise<boolean> {
  const { partitionToReplaceFileIds = {} } = await timeline.commitMetadata(instant);
  return Object.keys(partitionToReplaceFileIds).length === 0;
}

/** Whether a write is still there to be rolled back. A compaction that was rolled back keeps its plan. */
function isUndoable(write: Instant | undefined): boolean {
  return write !== undefined && !(write.action === 'compaction' && write.state === 'requested');
}

function savepointBaseline(table: HudiTable): Baseline {
  return { done: timesOf(completed(table, 'savepoint')), pending: [] };
}

async function metadataServicesOf(table: HudiTable): Promise<string[]> {
  const metadata = await openMetadataTable(table);
  if (!metadata) return [];
  return [
    ...completed(metadata, 'commit').map(({ time }) => `the metadata table's compaction ${time}`),
    ...completed(metadata, 'clean').map(({ time }) => `the metadata table's clean ${time}`),
  ];
}

function newlyCompleted(table: HudiTable, action: string, { done }: Baseline): Instant[] {
  const known = new Set(done);
  return completed(table, action).filter(({ time }) => !known.has(time));
}

function completed({ timeline }: HudiTable, action: string): Instant[] {
  return timeline.instants.filter((instant) => instant.action === action && instant.state === 'completed');
}

function timesOf(instants: readonly Instant[]): string[] {
  return instants.map(({ time }) => time);
}
