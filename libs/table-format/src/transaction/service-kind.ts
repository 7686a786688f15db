import type { MarkerKind } from '../file-group/markers.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import type { TimelineLayout } from '../timeline/layout.ts';

/** The key in a plan's extra metadata by which we know it for ours. */
export const PLANNER_KEY = 'laketender.planner';

/** All in which the services that have an instant differ. The rest of their transaction is the same. */
export interface ServiceKind<Plan = never> {
  /** For messages, as in "the compaction 20240101…". */
  name: string;
  /** As in the names of its requested and inflight files. */
  actionIn(layout: TimelineLayout): string;
  encodePlan(plan: Plan, table: HudiTable): Buffer;
  /** Refuses a table on which a new plan would be unsafe. It is called just before the plan is written. */
  checkPlannable?(table: HudiTable): void;
  /** The plan is dated before the writes in flight. */
  precedesWrites?: true;
  /** What the inflight file holds. By default, nothing. */
  inflightContent?(plan: Buffer): Buffer;
  /**
   * Where an attempt writes base files. One that dies is rolled back and done again. A service without output
   * only deletes, which cannot be undone, so its plan stays inflight until an attempt has finished it.
   */
  output?: { marker: MarkerKind; partitionsOf(table: HudiTable, instant: Instant): Promise<string[]> };
  /** Whether nothing depends on this requested plan yet. By default, nothing ever does. */
  canWithdraw?(table: HudiTable, time: string): boolean;
}

export function instantOf({ timeline }: HudiTable, kind: ServiceKind, time: string): Instant | undefined {
  return timeline.instantAt(time, kind.actionIn(timeline.layout));
}

/** Only completed instants are archived. */
export function isDone(table: HudiTable, kind: ServiceKind, time: string): boolean {
  const instant = instantOf(table, kind, time);
  return instant ? instant.state === 'completed' : table.timeline.isArchived(time);
}
