import type { AuditQuery } from '@laketender/contracts/audit';
import type { AuditEntryRow } from '../rows/models.ts';
import { escapeLike } from '../sql/statements.ts';
import { Repository, type PageRange } from './repository.ts';

const DELETE_BATCH = 5000;

export type AuditColumns = Pick<AuditEntryRow, 'actorKind' | 'action' | 'outcome'> &
  Partial<Omit<AuditEntryRow, 'id' | 'at'>>;

/** The audit log. */
export class AuditRepository extends Repository {
  /** Returns the new entry's id. */
  async add(data: AuditColumns): Promise<string> {
    return (await this.db.auditEntry.create({ data, select: { id: true } })).id;
  }

  /** Fills in an entry whose outcome is `unknown`. No other entry ever changes. */
  async conclude(id: string, data: AuditColumns): Promise<void> {
    await this.db.auditEntry.updateMany({ where: { id, outcome: 'unknown' }, data });
  }

  /** Lists entries, newest first. */
  list(
    { actor, action, target, outcome, since, until }: Omit<AuditQuery, 'cursor' | 'limit'>,
    { after, take }: PageRange,
  ): Promise<AuditEntryRow[]> {
    return this.db.auditEntry.findMany({
      where: {
        id: { lt: after },
        actorName: actor,
        action: { contains: action && escapeLike(action), mode: 'insensitive' },
        target,
        outcome,
        at: { gte: since && new Date(since), lt: until && new Date(until) },
      },
      orderBy: { id: 'desc' },
      take,
    });
  }

  /** Returns how many entries were deleted. */
  async deleteOlderThan(time: Date): Promise<number> {
    const batch = { where: { at: { lt: time } }, limit: DELETE_BATCH };
    let total = 0;
    for (let count = DELETE_BATCH; count === DELETE_BATCH; total += count) {
      ({ count } = await this.db.auditEntry.deleteMany(batch));
    }
    return total;
  }
}
