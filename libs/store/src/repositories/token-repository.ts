import type { TokenRow } from '../rows/models.ts';
import type { TeamScope } from '../sql/visibility.ts';
import { Repository, type PageRange } from './repository.ts';

/** API tokens. Only their hashes are stored. */
export class TokenRepository extends Repository {
  /** Returns undefined if the name is taken. */
  async create(
    data: Pick<TokenRow, 'name' | 'role' | 'expiresAt' | 'hash'> & { teams: TeamScope },
  ): Promise<TokenRow | undefined> {
    const [row] = await this.db.token.createManyAndReturn({ data, skipDuplicates: true });
    return row;
  }

  findByHash(hash: string): Promise<TokenRow | null> {
    return this.db.token.findUnique({ where: { hash } });
  }

  list({ after, take }: PageRange): Promise<TokenRow[]> {
    return this.db.token.findMany({ where: { id: { gt: after } }, orderBy: { id: 'asc' }, take });
  }

  /** Records that the token is in use now, unless another request has done so since the row was read. */
  async recordUse({ id, lastUsedAt }: TokenRow): Promise<void> {
    await this.db.token.updateMany({ where: { id, lastUsedAt }, data: { lastUsedAt: new Date() } });
  }

  /**
   * Deletes a token and its grants on views, so that a later token of the same name does not inherit them.
   * Returns whether the token existed.
   */
  async revoke(id: string): Promise<boolean> {
    const revoked = await this.db.$queryRaw<unknown[]>`
      WITH revoked AS (DELETE FROM tokens WHERE id = ${id}::uuid RETURNING name), ended AS (
        UPDATE views SET grants = array_remove(grants, revoked.name) FROM revoked WHERE revoked.name = ANY (grants))
      SELECT name FROM revoked`;
    return revoked.length > 0;
  }
}
