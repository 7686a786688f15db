import type { MarkerKind } from '../file-group/markers.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import type { TimelineLayout } from '../timeline/layout.ts';

/** The key in a plan's extra metadata that marks the plan as Laketender's. */
export const PLANNER_KEY = 'laketender.planner';

/** What differs between the services that have an instant. The rest of their transaction is the same. */
export interface ServiceKind<Plan = never> {
  /** The service's name in messages, as in "the compaction 20240101…". */
  name: string;
  /** Returns the action, as it appears in the names of the requested and inflight files. */
  actionIn(layout: TimelineLayout): string;
  encodePlan(plan: Plan, table: HudiTable): Buffer;
  /** Refuses a table on which a new plan would be unsafe. It is called just before the plan is written. */
  checkPlannable?(table: HudiTable): void;
  /** Set if the service's plan is dated before the writes in flight. */
  precedesWrites?: true;
  /** What the inflight file holds. By default, nothing. */
  inflightContent?(plan: Buffer): Buffer;
  /**
   * Where an attempt writes base files. An attempt that dies is rolled back and run again. A service without
   * output only deletes, which cannot be undone, so its plan stays inflight until an attempt has finished it.
   */
  output?: { marker: MarkerKind; partitionsOf(table: HudiTable, instant: Instant): Promise<string[]> };
  /**
   * Whether the requested plan can still be withdrawn, since nothing depends on it yet. By default, it always
   * can.
   */
  canWithdraw?(table: HudiTable, time: string): boolean;
}

export function instantOf({ timeline }: HudiTable, kind: ServiceKind, time: string): Instant | undefined {
  return timeline.instantAt(time, kind.actionIn(timeline.layout));
}

/**
 * Whether the service's instant has completed. An archived instant has, since only completed ones are
 * archived.
 */
export function isDone(table: HudiTable, kind: ServiceKind, time: string): boolean {
  const instant = instantOf(table, kind, time);
  return instant ? instant.state === 'completed' : table.timeline.isArchived(time);
}
