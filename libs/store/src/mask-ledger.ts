import { masksSchema, observationSchema } from '@laketender/contracts';
import { z } from 'zod';
import type { Prisma } from './generated/client.ts';

const readingSchema = z.object({
  reads: z.array(z.string()),
  readsAll: z.boolean(),
  sources: z.array(z.object({ tableId: z.string() })),
});

/** What a derived table reads. */
export type Reading = z.infer<typeof readingSchema>;

/**
 * What must be kept from callers below admin, beyond a table's rows. With `values`, whatever can quote a row, as an
 * error can. With `names`, also whatever can name a key or a partition.
 */
export type Secrecy = 'values' | 'names';

const WITH_ORIGINS = {
  select: { id: true, name: true, path: true, masking: true, derivation: { include: { sources: true } } },
} as const;
type Origin = Prisma.TableGetPayload<typeof WITH_ORIGINS>;

/** Follows masked columns into the tables that hold their values. */
export class MaskLedger {
  constructor(private readonly db: Prisma.TransactionClient) {}

  /** Names a masked column whose values can be in the table's rows, unless an admin has opened the table. */
  async maskedColumnIn(tableId: string): Promise<string | null> {
    const table = await this.db.table.findUnique({ where: { id: tableId }, ...WITH_ORIGINS });
    return table && !table.derivation?.liftsMasks ? this.maskedIn(await this.readingsInto(table)) : null;
  }

  async maskedColumnReadBy(reading: Reading): Promise<string | null> {
    return this.maskedIn(await this.withUpstream([reading]));
  }

  /** Of those of these tables that have any. */
  async secrecyOf(ids: string[]): Promise<Map<string, Secrecy>> {
    const found = new Map<string, Secrecy>();
    if (ids.length === 0 || (await this.db.masking.count({ take: 1 })) === 0) return found;
    const candidates = await this.db.$queryRaw<{ id: string }[]>`
      SELECT id FROM tables WHERE id = ANY (${ids}::uuid[]) AND (id IN (SELECT "tableId" FROM maskings)
        OR id IN (SELECT "tableId" FROM derivations) OR path IN (SELECT path FROM lineages))`;
    const where = { id: { in: candidates.map(({ id }) => id) } };
    for (const table of await this.db.table.findMany({
      where,
      select: { ...WITH_ORIGINS.select, observation: true },
    })) {
      const masked = maskedColumnsOf(table).map((name) => name.toLowerCase());
      // Until a look has shown them, any masked column can be one of these.
      const { layoutColumns = masked } = observationSchema.parse(table.observation);
      const readsMasked = (await this.maskedIn(await this.readingsInto(table))) !== null;
      const hidesNames =
        (readsMasked && !table.derivation?.liftsMasks) ||
        layoutColumns.some((name) => masked.includes(name.toLowerCase()));
      if (hidesNames || readsMasked || masked.length > 0)
        found.set(table.id, hidesNames ? 'names' : 'values');
    }
    return found;
  }

  async hasSecrets(tableId: string): Promise<boolean> {
    return (await this.secrecyOf([tableId])).size > 0;
  }

  /** Records that the table at this path holds what was so read, for when no step says so any more. */
  async remember(path: string, { reads, readsAll, sources }: Reading): Promise<void> {
    const own = { reads, readsAll, sources: sources.map(({ tableId }) => ({ tableId })) };
    const readings = JSON.stringify(readingSchema.array().parse(await this.withUpstream([own])));
    await this.db.$executeRaw`
      INSERT INTO lineages (path, readings) VALUES (${path}, ${readings}::jsonb)
      ON CONFLICT (path) DO UPDATE SET readings = (
        SELECT jsonb_agg(DISTINCT each) FROM jsonb_array_elements(lineages.readings || excluded.readings) AS each)`;
  }

  async forget(path: string): Promise<void> {
    await this.db.lineage.deleteMany({ where: { path } });
  }

  /** A new column of a table with masks can be a masked one under another name. */
  async redactIfMasked(tableId: string, columns: string[]): Promise<void> {
    const added = JSON.stringify(Object.fromEntries(columns.map((name) => [name, 'redact'])));
    await this.db
      .$executeRaw`UPDATE maskings SET masks = ${added}::jsonb || masks WHERE "tableId" = ${tableId}::uuid`;
  }

  private async readingsInto(table: Origin): Promise<Reading[]> {
    return this.withUpstream(await this.ownReadingsOf(table), new Set([table.id]));
  }

  private async ownReadingsOf({ path, derivation }: Origin): Promise<Reading[]> {
    const past = await this.db.lineage.findUnique({ where: { path } });
    return [...(derivation ? [derivation] : []), ...readingSchema.array().parse(past?.readings ?? [])];
  }

  /** With those by which their sources were made, as far as no admin has opened these. */
  private async withUpstream(readings: Reading[], seen = new Set<string>()): Promise<Reading[]> {
    const all = [...readings];
    // An array is also walked through what is added to it meanwhile.
    for (const { sources } of all) {
      const ids = sources.map(({ tableId }) => tableId).filter((id) => !seen.has(id));
      for (const id of ids) seen.add(id);
      for (const table of await this.db.table.findMany({ where: { id: { in: ids } }, ...WITH_ORIGINS }))
        if (!table.derivation?.liftsMasks) all.push(...(await this.ownReadingsOf(table)));
    }
    return all;
  }

  private async maskedIn(readings: Reading[]): Promise<string | null> {
    const ids = readings.flatMap(({ sources }) => sources.map(({ tableId }) => tableId));
    if (ids.length === 0) return null;
    const where = { id: { in: ids }, masking: { isNot: null } };
    for (const table of await this.db.table.findMany({
      where,
      select: { id: true, name: true, masking: true },
    })) {
      const ofTable = readings.filter(({ sources }) => sources.some(({ tableId }) => tableId === table.id));
      const column = maskedColumnsOf(table).find((each) =>
        ofTable.some(({ reads, readsAll }) => readsAll || reads.includes(each.toLowerCase())),
      );
      if (column !== undefined) return `${column} of ${table.name}`;
    }
    return null;
  }
}

function maskedColumnsOf({ masking }: Pick<Origin, 'masking'>): string[] {
  return Object.keys(masksSchema.parse(masking?.masks ?? {}));
}
