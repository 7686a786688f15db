import { isUtf8 } from 'node:buffer';
import type { DeadLetter, LetterChoice, LetterCount, Replay } from '@laketender/contracts/ingestions';
import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { ListedDeadLetter } from '@laketender/store/repositories/dead-letter-repository';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { IngestionsService } from './ingestions.service.ts';

const MAX_PAYLOAD_BYTES = 64 * 1024;

@Injectable()
export class DeadLettersService {
  constructor(
    private readonly store: Store,
    private readonly ingestions: IngestionsService,
  ) {}

  async list(ingestionId: string, { cursor, limit }: PageQuery): Promise<Page<DeadLetter>> {
    await this.ingestions.row(ingestionId);
    const rows = await this.store.deadLetters.list(
      ingestionId,
      MAX_PAYLOAD_BYTES,
      pageRangeOf({ cursor, limit }, z.uuid()),
    );
    return toPage(rows.map(toDeadLetter), limit, ({ id }) => id);
  }

  async replay(ingestionId: string, { ids, payload, encoding }: Replay): Promise<LetterCount> {
    await this.ingestions.row(ingestionId);
    const bytes = payload === undefined ? undefined : Buffer.from(payload, encoding);
    return { letters: await this.store.deadLetters.requestReplay(ingestionId, ids, bytes) };
  }

  async discard(ingestionId: string, { ids }: LetterChoice): Promise<LetterCount> {
    await this.ingestions.row(ingestionId);
    return { letters: await this.store.deadLetters.discard(ingestionId, ids) };
  }
}

function toDeadLetter({
  id,
  place,
  reason,
  isReplaying,
  createdAt,
  bytes,
  payload,
}: ListedDeadLetter): DeadLetter {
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
