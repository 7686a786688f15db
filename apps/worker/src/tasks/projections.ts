import { messageOf } from '@laketender/common/errors';
import type { Offer } from '@laketender/contracts/derived-work';
import type { Verdict } from '@laketender/contracts/queries';
import type { Principal, QueryResult } from '@laketender/contracts/query-work';
import type { TableRoots } from '@laketender/security/table-roots';
import { storable } from '@laketender/store/storable';
import type { Store } from '@laketender/store/store';

const MAX_TRIED = 20;

/** Offers one query the projections of its tables, and records their hits and misses. */
export class Projections {
  /** The verdicts on the projections that were not offered to the query. */
  readonly withheld: Verdict[] = [];
  private readonly ids = new Map<string, string>();
  private tableIds: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
  ) {}

  /**
   * Returns the projections of exactly these tables, smallest first. A projection is withheld if it holds
   * values that masks hide from the caller.
   */
  async offersFor(tableIds: string[], { role, teams }: Principal): Promise<Offer[]> {
    this.tableIds = [...new Set(tableIds)];
    const rows = await this.store.db.$queryRaw<Candidate[]>`
      SELECT d.id, d."tableId", d.sql, d."maxStalenessSeconds", d.failures, t.name, t.path,
        EXISTS (SELECT FROM maskings m WHERE m."tableId" = t.id AND m.masks <> '{}') AS "isMasked", s.sources
      FROM derivations d JOIN tables t ON t.id = d."tableId", LATERAL (
        SELECT json_agg(json_build_object('name', s.name, 'location', o.path)) AS sources, array_agg(o.id) AS ids
        FROM derivation_sources s JOIN tables o ON o.id = s."tableId" WHERE s."derivationId" = d.id) s
      WHERE d.kind = 'projection' AND s.ids @> ${this.tableIds}::uuid[] AND s.ids <@ ${this.tableIds}::uuid[]
        AND d.id IN (SELECT "derivationId" FROM derivation_sources WHERE "tableId" = ANY (${this.tableIds}::uuid[]))
        AND (${teams === undefined} OR t.owner = ANY (${teams ?? []}::text[]))
      ORDER BY (SELECT bytes FROM table_observations WHERE "tableId" = t.id), t.name LIMIT ${MAX_TRIED}`;
    const offers: Offer[] = [];
    for (const { id, tableId, failures, path, isMasked, ...offer } of rows) {
      const withhold = (outcome: Verdict['outcome'], reason: string): void =>
        void this.withheld.push({ name: offer.name, outcome, reason });
      this.ids.set(offer.name, id);
      if (role !== 'admin' && (isMasked || (await this.store.masks.maskedColumnIn(tableId))))
        withhold('mismatch', 'It holds values that are masked.');
      else if (failures > 0) withhold('broken', 'Its last refresh failed.');
      else
        await this.roots.resolveTable(path).then(
          (location) => offers.push({ ...offer, location }),
          (error: unknown) => withhold('broken', messageOf(error)),
        );
    }
    return offers;
  }

  /**
   * Records a query's hits, misses and suggestion. A projection that the query found stale is scheduled for a
   * refresh, since the query has seen a commit before the observer did.
   */
  async account({ verdicts, suggestion }: Extract<QueryResult, { kind: 'sql' }>, ms: number): Promise<void> {
    const { db, derivations } = this.store;
    const idsOf = (...outcomes: Verdict['outcome'][]): string[] =>
      verdicts.filter(({ outcome }) => outcomes.includes(outcome)).map(({ name }) => this.ids.get(name)!);
    const [used] = idsOf('used');
    if (used)
      await db.$executeRaw`
        UPDATE derivations SET hits = hits + 1, "savedMs" = "savedMs" + greatest("sourceMs" - ${ms}, 0) WHERE id = ${used}::uuid`;
    else if (verdicts.length > 0)
      await db.derivation.updateMany({
        where: { id: { in: [...this.ids.values()] } },
        data: { misses: { increment: 1 } },
      });
    // A stale projection could have answered, so this query's time is the cost of reading its sources.
    if (!used && idsOf('stale').length > 0)
      await db.derivation.updateMany({ where: { id: { in: idsOf('stale') } }, data: { sourceMs: ms } });
    for (const outcome of ['stale', 'broken'] as const) {
      const where = { id: { in: idsOf(outcome) }, dueAt: null };
      const idle =
        where.id.in.length > 0 ? await db.derivation.findMany({ where, select: { id: true } }) : [];
      await derivations.ask(
        idle.map(({ id }) => id),
        outcome === 'broken',
      );
    }
    if (!suggestion) return;
    const seen = { sql: storable(suggestion.sql), tableIds: this.tableIds, lastAt: new Date() };
    await db.suggestion.upsert({
      where: { id: suggestion.id },
      create: { id: suggestion.id, ...seen, runs: 1, totalMs: ms },
      update: { ...seen, runs: { increment: 1 }, totalMs: { increment: ms } },
    });
  }
}

interface Candidate extends Omit<Offer, 'location'> {
  id: string;
  tableId: string;
  path: string;
  failures: number;
  isMasked: boolean;
}
