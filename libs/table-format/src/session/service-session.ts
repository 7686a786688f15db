import type { Timing } from '@laketender/locks/timing';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { resolveClock, type TimelineClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Attempt } from '../transaction/attempt.ts';
import { beginAttempt, type BeginOutcome } from '../transaction/begin.ts';
import { beginNewPlan } from '../transaction/begin-new.ts';
import { lockingOf, tryCleanUp, type ServiceContext, type ServiceOptions } from '../transaction/context.ts';
import { discardAttempt, type ReplacementKind } from '../transaction/discard.ts';
import { leftoversOf } from '../transaction/leftovers.ts';
import { exclusively, type LockedTable } from '../transaction/locked-table.ts';
import { schedulePlan, withdrawPlan, type PlanMaker } from '../transaction/plan.ts';
import type { ServiceKind } from '../transaction/service-kind.ts';
import { serviceableIndexes } from '../transaction/serviceable.ts';
import { beginWrite } from '../write/begin-write.ts';
import type { WriteAttempt } from '../write/write-attempt.ts';
import { writeInGap, type GapOptions } from '../write/write-in-gap.ts';

/** Opens a session, or refuses a table that a service could not keep consistent. It writes nothing. */
export async function openForService(table: HudiTable, options: ServiceOptions): Promise<ServiceSession> {
  const context = await contextOf(table, options);
  await serviceableIndexes(table);
  return new ServiceSession(context);
}

/**
 * Frees the lock of a dead Laketender process, and removes its other leftovers. Without this, a run that
 * finds nothing to do, or refuses, would never take the lock, and the writers would wait forever. If there
 * are no leftovers, it writes nothing. It fails if the lock cannot be reached.
 */
export async function recoverAbandonedLock(table: HudiTable, options: ServiceOptions): Promise<void> {
  const context = await contextOf(table, options);
  const isAbandoned = await context.lock.isAbandoned();
  await tryCleanUp(context, async () => {
    const { folders, files } = await leftoversOf(context, table);
    if (folders.length + files.length > 0 || isAbandoned)
      await exclusively(context, 'the tidying', () => Promise.resolve());
  });
}

async function contextOf(table: HudiTable, options: ServiceOptions): Promise<ServiceContext> {
  const locking = lockingOf(options.storage ?? openWritableStorage(table.storage.location), options);
  const clock = await resolveClock(table);
  return { ...locking, table, clock, hasWriters: options.lock.provider !== 'none' };
}

/**
 * The only way in which a table service or a write changes a table. docs/contributing/transactions.md
 * describes the protocol.
 */
export class ServiceSession {
  private readonly context: ServiceContext;
  private readonly scheduled = new Set<string>();

  constructor(context: ServiceContext) {
    this.context = context;
  }

  /**
   * Plans under the lock, on the table as it then is. Returns the plan's instant time, or null if there is no
   * plan.
   */
  async schedule<Plan>(kind: ServiceKind<Plan>, makePlan: PlanMaker<Plan>): Promise<string | null> {
    const time = await schedulePlan(this.context, kind, makePlan);
    if (time !== null) this.scheduled.add(time);
    return time;
  }

  /**
   * Does `schedule` and `begin` in one hold of the lock, and returns the attempt, or null if there is no plan.
   */
  async scheduleAndBegin<Plan>(kind: ServiceKind<Plan>, makePlan: PlanMaker<Plan>): Promise<Attempt | null> {
    const attempt = await beginNewPlan(this.context, kind, makePlan);
    if (attempt) this.scheduled.add(attempt.instantTime);
    return attempt;
  }

  /**
   * Requests and begins an instant that claims no file group, and so is planned without reading the table.
   */
  async beginPlaceholder<Plan>(kind: ReplacementKind<Plan>, plan: Plan & object): Promise<Attempt> {
    return (await beginNewPlan(this.context, kind, () => Promise.resolve(plan)))!;
  }

  /**
   * Ends an attempt at an instant from `beginPlaceholder` without its result, in a way that fails no
   * write.
   */
  discard(kind: ReplacementKind, attempt: Attempt): Promise<void> {
    return discardAttempt(this.context, kind, attempt);
  }

  /**
   * Begins an attempt at a plan. It waits while another attempt is alive, and rolls back one that is dead.
   */
  begin(kind: ServiceKind, instantTime: string): Promise<BeginOutcome> {
    return beginAttempt(this.context, kind, instantTime);
  }

  /**
   * Begins a commit or a delta commit. It waits for another write of ours, and rolls back one that is dead.
   */
  beginWrite(): Promise<WriteAttempt> {
    return beginWrite(this.context);
  }

  /** Begins a write when no other is in flight. `write` must commit or abort it. */
  writeInGap<T>(write: (attempt: WriteAttempt) => Promise<T>, options: GapOptions): Promise<T> {
    return writeInGap(this.context, write, options);
  }

  /**
   * Removes a plan that this session made, if nothing can have been written against it. Returns whether it
   * did.
   */
  async withdraw(kind: ServiceKind, instantTime: string): Promise<boolean> {
    return this.scheduled.has(instantTime) && withdrawPlan(this.context, kind, instantTime);
  }

  /**
   * Runs work under the lock. Use it for short work that has no plan. `what` names the work, for messages.
   */
  exclusively<T>(what: string, work: (locked: LockedTable) => Promise<T>): Promise<T> {
    return exclusively(this.context, what, work);
  }

  get clock(): TimelineClock {
    return this.context.clock;
  }

  get timing(): Timing {
    return this.context.timing;
  }

  /** False if the operator declared that nothing else writes to the table. */
  get hasWriters(): boolean {
    return this.context.hasWriters;
  }
}
