import { isUtf8 } from 'node:buffer';
import type { DeadLetter, LetterChoice, LetterCount, Replay } from '@laketender/contracts/ingestions';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { DeadLetterRow } from '@laketender/store/models';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';
import { IngestionsService } from './ingestions.service.ts';

const SHOWN_BYTES = 64 * 1024;

@Injectable()
export class DeadLettersService {
  constructor(
    private readonly store: Store,
    private readonly ingestions: IngestionsService,
  ) {}

  async list(ingestionId: string, { cursor, limit }: PageQuery): Promise<Page<DeadLetter>> {
    await this.ingestions.row(ingestionId);
    const after = keyAfter(cursor, z.uuid()) ?? null;
    const rows = await this.store.db.$queryRaw<(DeadLetterRow & { bytes: number })[]>`
      SELECT id, place, reason, "isReplaying", "createdAt", length(payload) AS bytes, substring(payload FOR ${SHOWN_BYTES}::int) AS payload
      FROM dead_letters WHERE "ingestionId" = ${ingestionId}::uuid AND coalesce(id > ${after}::uuid, true) ORDER BY id LIMIT ${limit + 1}`;
    return toPage(rows.map(toLetter), limit, ({ id }) => id);
  }

  async replay(ingestionId: string, { ids, payload, encoding }: Replay): Promise<LetterCount> {
    const data = {
      isReplaying: true,
      payload: payload === undefined ? undefined : Buffer.from(payload, encoding),
    };
    return {
      letters: (
        await this.store.db.deadLetter.updateMany({ where: await this.chosen(ingestionId, ids), data })
      ).count,
    };
  }

  async discard(ingestionId: string, { ids }: LetterChoice): Promise<LetterCount> {
    return {
      letters: (await this.store.db.deadLetter.deleteMany({ where: await this.chosen(ingestionId, ids) }))
        .count,
    };
  }

  private async chosen(ingestionId: string, ids: string[] | undefined) {
    await this.ingestions.row(ingestionId);
    return { ingestionId, id: { in: ids } };
  }
}

function toLetter({
  id,
  place,
  reason,
  isReplaying,
  createdAt,
  bytes,
  payload,
}: DeadLetterRow & { bytes: number }): DeadLetter {
  const encoding = isUtf8(payload) && !payload.includes(0) ? 'utf8' : 'base64';
  return {
    id,
    place,
    reason,
    isReplaying,
    bytes,
    encoding,
    payload: Buffer.from(payload).toString(encoding),
    createdAt: createdAt.toISOString(),
  };
}
