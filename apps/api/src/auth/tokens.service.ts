import { timingSafeEqual } from 'node:crypto';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { roleSchema, type IssuedToken, type NewToken, type Token } from '@laketender/contracts/tokens';
import { Store } from '@laketender/store/store';
import {
  BadRequestException,
  ConflictException,
  Inject,
  Injectable,
  NotFoundException,
} from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { Identification, Identity } from './access.ts';
import { hashOf, newSecret } from './secret.ts';
import { teamsIn } from './teams.ts';

const BUILT_IN_ADMIN: Identity = { kind: 'token', id: null, name: 'admin', role: 'admin' };
const LAST_USE_PRECISION_MS = 60_000;

type Row = Awaited<ReturnType<Store['db']['token']['findFirstOrThrow']>>;

@Injectable()
export class TokensService {
  private readonly adminHash: Buffer;

  constructor(
    private readonly store: Store,
    @Inject(OPTIONS) options: ApiOptions,
  ) {
    this.adminHash = Buffer.from(hashOf(options.adminToken));
  }

  async identify(token: string): Promise<Identification> {
    const hash = hashOf(token);
    if (timingSafeEqual(Buffer.from(hash), this.adminHash)) return { identity: BUILT_IN_ADMIN };
    const row = await this.store.db.token.findUnique({ where: { hash } });
    if (!row) return { refusal: 'This token is unknown, or has been revoked.' };
    if (row.expiresAt && row.expiresAt <= new Date()) {
      return { refusal: `The token "${row.name}" expired at ${row.expiresAt.toISOString()}.` };
    }
    await this.noteUse(row);
    const { id, name, role, teams } = toToken(row);
    return { identity: { kind: 'token', id, name, role, teams } };
  }

  async issue({ name, role, teams, expiresAt: expiry }: NewToken): Promise<IssuedToken> {
    const expiresAt = expiry ? new Date(expiry) : null;
    if (expiresAt && expiresAt <= new Date())
      throw new BadRequestException('expiresAt: must be in the future');
    const taken = new ConflictException(`A token named "${name}" already exists.`);
    if (name === BUILT_IN_ADMIN.name) throw taken;

    const token = newSecret('lt_');
    const [row] = await this.store.db.token.createManyAndReturn({
      data: { name, role, teams: teams ?? undefined, expiresAt, hash: hashOf(token) },
      skipDuplicates: true,
    });
    if (!row) throw taken;
    return { ...toToken(row), token };
  }

  async list({ cursor, limit }: PageQuery): Promise<Page<Token>> {
    const rows = await this.store.db.token.findMany({
      where: { id: { gt: keyAfter(cursor, z.uuid()) } },
      orderBy: { id: 'asc' },
      take: limit + 1,
    });
    return toPage(rows.map(toToken), limit, (token) => token.id);
  }

  /**
   * Deletes a token and its grants on views, so that a later token of the same name does not inherit them.
   */
  async revoke(id: string): Promise<void> {
    const revoked = await this.store.db.$queryRaw<unknown[]>`
      WITH revoked AS (DELETE FROM tokens WHERE id = ${id}::uuid RETURNING name), ended AS (
        UPDATE views SET grants = array_remove(grants, revoked.name) FROM revoked WHERE revoked.name = ANY (grants))
      SELECT name FROM revoked`;
    if (revoked.length === 0) throw new NotFoundException(`No token has the id ${id}.`);
  }

  private async noteUse({ id, lastUsedAt }: Row): Promise<void> {
    if (lastUsedAt && Date.now() - lastUsedAt.getTime() < LAST_USE_PRECISION_MS) return;
    await this.store.db.token.updateMany({ where: { id, lastUsedAt }, data: { lastUsedAt: new Date() } });
  }
}

function toToken(row: Row): Token {
  return {
    id: row.id,
    name: row.name,
    role: roleSchema.parse(row.role),
    teams: teamsIn(row.teams),
    createdAt: row.createdAt.toISOString(),
    expiresAt: row.expiresAt?.toISOString() ?? null,
    lastUsedAt: row.lastUsedAt?.toISOString() ?? null,
  };
}
