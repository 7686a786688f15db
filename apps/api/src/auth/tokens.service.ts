import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import {
  roleSchema,
  type Caller,
  type IssuedToken,
  type Page,
  type PageQuery,
  type Token,
} from '@laketender/contracts';
import { Store } from '@laketender/store';
import { ConflictException, Inject, Injectable, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';

const BUILT_IN_ADMIN: Caller = { name: 'admin', role: 'admin' };

@Injectable()
export class TokensService {
  private readonly adminHash: Buffer;

  constructor(
    private readonly store: Store,
    @Inject(OPTIONS) options: ApiOptions,
  ) {
    this.adminHash = hashOf(options.adminToken);
  }

  async identify(token: string): Promise<Caller | undefined> {
    const hash = hashOf(token);
    if (timingSafeEqual(hash, this.adminHash)) return BUILT_IN_ADMIN;
    const row = await this.store.db.token.findUnique({ where: { hash: hash.toString('hex') } });
    return row ? { name: row.name, role: roleSchema.parse(row.role) } : undefined;
  }

  async issue({ name, role }: Caller): Promise<IssuedToken> {
    const token = `lt_${randomBytes(32).toString('base64url')}`;
    const [row] = await this.store.db.token.createManyAndReturn({
      data: { name, role, hash: hashOf(token).toString('hex') },
      skipDuplicates: true,
    });
    if (!row) throw new ConflictException(`A token named "${name}" already exists.`);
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

  async revoke(id: string): Promise<void> {
    const { count } = await this.store.db.token.deleteMany({ where: { id } });
    if (count === 0) throw new NotFoundException(`No token has the id ${id}.`);
  }
}

function hashOf(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}

function toToken(row: { id: string; name: string; role: string; createdAt: Date }): Token {
  return {
    id: row.id,
    name: row.name,
    role: roleSchema.parse(row.role),
    createdAt: row.createdAt.toISOString(),
  };
}
