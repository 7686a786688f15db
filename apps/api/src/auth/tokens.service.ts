import { timingSafeEqual } from 'node:crypto';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import { roleSchema, type IssuedToken, type NewToken, type Token } from '@laketender/contracts/tokens';
import type { TokenRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  BadRequestException,
  ConflictException,
  Inject,
  Injectable,
  NotFoundException,
} from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { Identification, Identity } from './access.ts';
import { hashOf, newSecret } from './secret.ts';
import { teamsIn } from './teams.ts';

const BUILT_IN_ADMIN: Identity = { kind: 'token', id: null, name: 'admin', role: 'admin' };
const LAST_USE_PRECISION_MS = 60_000;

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
    const row = await this.store.tokens.findByHash(hash);
    if (!row) return { refusal: 'This token is unknown, or has been revoked.' };
    if (row.expiresAt && row.expiresAt <= new Date()) {
      return { refusal: `The token "${row.name}" expired at ${row.expiresAt.toISOString()}.` };
    }
    await this.recordUse(row);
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
    const row = await this.store.tokens.create({
      name,
      role,
      teams: teams ?? undefined,
      expiresAt,
      hash: hashOf(token),
    });
    if (!row) throw taken;
    return { ...toToken(row), token };
  }

  async list({ cursor, limit }: PageQuery): Promise<Page<Token>> {
    const rows = await this.store.tokens.list(pageRangeOf({ cursor, limit }, z.uuid()));
    return toPage(rows.map(toToken), limit, (token) => token.id);
  }

  async revoke(id: string): Promise<void> {
    if (!(await this.store.tokens.revoke(id))) throw new NotFoundException(`No token has the id ${id}.`);
  }

  private async recordUse(row: TokenRow): Promise<void> {
    const { lastUsedAt } = row;
    if (lastUsedAt && Date.now() - lastUsedAt.getTime() < LAST_USE_PRECISION_MS) return;
    await this.store.tokens.recordUse(row);
  }
}

function toToken(row: TokenRow): Token {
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
