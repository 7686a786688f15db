import type { SessionRow } from '../rows/models.ts';
import type { TeamScope } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';

/** People's sign-ins. Only the hashes of their tokens are stored. */
export class SessionRepository extends Repository {
  create(
    session: Pick<SessionRow, 'subject' | 'name' | 'role' | 'expiresAt' | 'hash'> & { teams: TeamScope },
  ): Promise<SessionRow> {
    return this.db.session.create({ data: { ...session, subject: storable(session.subject) } });
  }

  findUnexpired(hash: string): Promise<SessionRow | null> {
    return this.db.session.findUnique({ where: { hash, expiresAt: { gt: new Date() } } });
  }

  listUnexpired({ after, take }: PageRange): Promise<SessionRow[]> {
    return this.db.session.findMany({
      where: { id: { gt: after }, expiresAt: { gt: new Date() } },
      orderBy: { id: 'asc' },
      take,
    });
  }

  /** Returns whether the session existed. */
  async delete(id: string): Promise<boolean> {
    return (await this.db.session.deleteMany({ where: { id } })).count > 0;
  }
}
