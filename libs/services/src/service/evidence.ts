import type { Baseline, WorkOrder } from '@laketender/contracts/job-work';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';

export interface Recovery {
  /** The completed steps, in words, such as "the compaction 20240131120000000". */
  done: string[];
  /** What the job may have left to do. */
  rest: 'all' | 'pending' | 'none';
}

/** How a service's work shows on the timeline, so that a job's next attempt knows what a dead one did. */
export interface Evidence {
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

/** A job's plans are those that were pending when it started, and those that Laketender has made since. */
export function planned({ noun, action, notesOf, rest }: Planned): Evidence {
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

export function newlyCompleted(table: HudiTable, action: string, { done }: Baseline): Instant[] {
  const known = new Set(done);
  return completed(table, action).filter(({ time }) => !known.has(time));
}

export function completed({ timeline }: HudiTable, action: string): Instant[] {
  return timeline.instants.filter((instant) => instant.action === action && instant.state === 'completed');
}

export function timesOf(instants: readonly Instant[]): string[] {
  return instants.map(({ time }) => time);
}
