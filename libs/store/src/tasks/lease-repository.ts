import { randomUUID } from 'node:crypto';
import { Prisma } from '../generated/client.ts';
import { fromNow, NOW, type Db } from '../sql/statements.ts';
import { specOf, type TaskKind } from './kinds.ts';

const { sql, empty } = Prisma;

/** Names one task. It is also the whole of a queue message. */
export interface TaskRef {
  kind: TaskKind;
  subject: string;
  tableId: string | null;
  target: string;
  isBackground: boolean;
}

export interface DueTask extends TaskRef {
  dueAt: Date;
  /** How long it is until `dueAt`, by the database's clock. It is 0 for a task that is due. */
  delayMs: number;
}

/** Narrows a search to some tasks of one kind. */
export interface TaskFilter {
  kind: TaskKind;
  target?: string | undefined;
  subject?: string | undefined;
  tableIds?: string[] | undefined;
  skipsBackground?: boolean | undefined;
}

/** Finds the tasks that are due, and leases each to one run at a time. */
export class LeaseRepository {
  constructor(private readonly db: Db) {}

  /**
   * Lists the tasks that no run holds, and that fall due within `withinMs`, in the order in which they should start.
   * `limit` applies to each query of each kind.
   */
  findDue(filters: TaskFilter[], withinMs: number, limit: number): Promise<DueTask[]> {
    const queries = filters.flatMap((filter) => listingsOf(filter, withinMs, limit));
    return this.db.$queryRaw`
      SELECT *, greatest(0, ceil(extract(epoch FROM "dueAt" - ${NOW}) * 1000))::float8 AS "delayMs"
      FROM (${Prisma.join(queries, ' UNION ALL ')}) AS due ORDER BY "isBackground", "dueAt"`;
  }

  /** Leases a task if it is still due and free. Returns the id by which the run holds it. */
  async claim(task: TaskRef, leaseMs: number): Promise<string | undefined> {
    const holder = randomUUID();
    const count = await this.db.$executeRaw`
      INSERT INTO task_leases (kind, subject, holder, "expiresAt")
      SELECT ${task.kind}, ${task.subject}, ${holder}::uuid, ${fromNow(leaseMs)} WHERE ${isDue(task)}
      ON CONFLICT (kind, subject) DO UPDATE SET holder = excluded.holder, "expiresAt" = excluded."expiresAt"
      WHERE task_leases."expiresAt" <= ${NOW}`;
    return count === 1 ? holder : undefined;
  }

  /** Whether a task has work now, whoever holds it. */
  async hasWork(task: TaskRef): Promise<boolean> {
    const [{ found }] = await this.db.$queryRaw<[{ found: boolean }]>`SELECT ${isDue(task)} AS found`;
    return found;
  }

  /** Extends a lease. Returns false if it has ended. */
  async renew(holder: string, leaseMs: number): Promise<boolean> {
    const count = await this.db.$executeRaw`
      UPDATE task_leases SET "expiresAt" = ${fromNow(leaseMs)} WHERE holder = ${holder}::uuid`;
    return count === 1;
  }

  /** Ends a lease. With a pause, no run of the task starts until that is over. */
  async release(holder: string, pauseMs = 0): Promise<void> {
    await (pauseMs > 0
      ? this.db.$executeRaw`
          UPDATE task_leases SET holder = NULL, "expiresAt" = ${fromNow(pauseMs)} WHERE holder = ${holder}::uuid`
      : this.db.$executeRaw`DELETE FROM task_leases WHERE holder = ${holder}::uuid`);
  }

  async endExpired(): Promise<void> {
    await this.db.$executeRaw`DELETE FROM task_leases WHERE "expiresAt" <= ${NOW}`;
  }

  /** Call it only when no other process can be running. */
  async endAll(): Promise<void> {
    await this.db.taskLease.deleteMany();
  }
}

function listingsOf(filter: TaskFilter, withinMs: number, limit: number): Prisma.Sql[] {
  const horizon = fromNow(withinMs);
  return queriesOf(filter).map(
    ({ tasks, isBackground }) => sql`(
      SELECT ${filter.kind}::text AS kind, task.subject, task."tableId", task.target, ${isBackground}::boolean AS "isBackground",
        greatest(task."dueAt", lease."expiresAt") AS "dueAt"
      FROM ${tasks} LEFT JOIN task_leases AS lease ON lease.kind = ${filter.kind} AND lease.subject = task.subject
      WHERE ${conditionOf(filter)} AND task."dueAt" <= ${horizon}
        AND (lease.kind IS NULL OR lease."expiresAt" <= CASE WHEN lease.holder IS NULL THEN ${horizon} ELSE ${NOW} END)
      ORDER BY task."dueAt" LIMIT ${limit})`,
  );
}

function isDue({ kind, subject, tableId, target, isBackground }: TaskRef): Prisma.Sql {
  const filter = {
    kind,
    subject,
    target,
    tableIds: tableId ? [tableId] : undefined,
    skipsBackground: !isBackground,
  };
  const conditions = queriesOf(filter).map(
    ({ tasks }) => sql`EXISTS (SELECT FROM ${tasks} WHERE ${conditionOf(filter)} AND task."dueAt" <= ${NOW})`,
  );
  return sql`(${Prisma.join(conditions, ' OR ')})`;
}

function queriesOf({ kind, skipsBackground }: TaskFilter): { tasks: Prisma.Sql; isBackground: boolean }[] {
  const { due, background } = specOf(kind);
  return [...due, ...(background && !skipsBackground ? [background] : [])].map((query) => ({
    tasks: sql`(${query}) AS task (subject, "tableId", target, "dueAt")`,
    isBackground: query === background,
  }));
}

function conditionOf({ target, subject, tableIds }: TaskFilter): Prisma.Sql {
  return sql`true
    ${target === undefined ? empty : sql`AND task.target = ${target}`}
    ${subject === undefined ? empty : sql`AND task.subject = ${subject}`}
    ${tableIds === undefined ? empty : sql`AND task."tableId" = ANY (${tableIds}::uuid[])`}`;
}
