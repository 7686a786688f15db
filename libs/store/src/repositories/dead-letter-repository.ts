import type { IngestionAnswer, Letter } from '@laketender/contracts/ingestion-work';
import type { DeadLetterRow } from '../rows/models.ts';
import { storable } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';

const REPLAYS_PER_BATCH = 500;

/** `bytes` is the size of the whole payload. */
export type ListedDeadLetter = Omit<DeadLetterRow, 'ingestionId'> & { bytes: number };

/** The records that an ingestion has set aside, since they did not parse or fit. */
export class DeadLetterRepository extends Repository {
  /**
   * Stores dead letters, and returns how many the ingestion then has. A replay that fails again keeps its
   * dead letter, with the new reason.
   */
  async save(ingestionId: string, letters: Letter[]): Promise<number> {
    const data = letters.map(({ place, payload, reason }) => ({
      ingestionId,
      place: storable(place),
      reason: storable(reason),
      payload: Buffer.from(payload, 'base64'),
    }));
    const { count } = await this.db.deadLetter.createMany({ data, skipDuplicates: true });
    for (const { place, reason, payload } of count < data.length ? data : [])
      await this.db.deadLetter.updateMany({
        where: { ingestionId, place },
        data: { reason, payload, isReplaying: false },
      });
    return this.db.deadLetter.count({ where: { ingestionId } });
  }

  async hasAny(ingestionId: string): Promise<boolean> {
    return (await this.db.deadLetter.findFirst({ where: { ingestionId }, select: { id: true } })) !== null;
  }

  async replaysOf(ingestionId: string): Promise<IngestionAnswer['replays']> {
    const rows = await this.db.deadLetter.findMany({
      where: { ingestionId, isReplaying: true },
      orderBy: { id: 'asc' },
      take: REPLAYS_PER_BATCH,
    });
    return rows.map(({ id, place, payload }) => ({
      id,
      place,
      payload: Buffer.from(payload).toString('base64'),
    }));
  }

  async deleteReplayed(ingestionId: string, ids: string[]): Promise<void> {
    if (ids.length > 0) await this.db.deadLetter.deleteMany({ where: { ingestionId, id: { in: ids } } });
  }

  /** Lists dead letters, oldest first, each with the first `maxBytes` of its payload. */
  list(ingestionId: string, maxBytes: number, { after, take }: PageRange): Promise<ListedDeadLetter[]> {
    return this.db.$queryRaw`
      SELECT id, place, reason, "isReplaying", "createdAt", length(payload) AS bytes, substring(payload FOR ${maxBytes}::int) AS payload
      FROM dead_letters WHERE "ingestionId" = ${ingestionId}::uuid AND coalesce(id > ${after ?? null}::uuid, true) ORDER BY id LIMIT ${take}`;
  }

  /**
   * Puts these dead letters, or all, into the next batch, with a new payload if one is given. Returns how
   * many.
   */
  async requestReplay(
    ingestionId: string,
    ids: string[] | undefined,
    payload: Uint8Array<ArrayBuffer> | undefined,
  ): Promise<number> {
    const where = { ingestionId, id: { in: ids } };
    return (await this.db.deadLetter.updateMany({ where, data: { isReplaying: true, payload } })).count;
  }

  /** Deletes these dead letters, or all. Returns how many. */
  async discard(ingestionId: string, ids: string[] | undefined): Promise<number> {
    return (await this.db.deadLetter.deleteMany({ where: { ingestionId, id: { in: ids } } })).count;
  }
}
