import type { DerivationRow } from '../rows/models.ts';
import type { TeamScope } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

export interface ProjectionCandidate extends Pick<
  DerivationRow,
  'id' | 'tableId' | 'sql' | 'maxStalenessSeconds' | 'failures'
> {
  name: string;
  path: string;
  isMasked: boolean;
  sources: { name: string; location: string }[];
}

/** Finds the projections that may answer a query, and counts their hits and misses. */
export class ProjectionRepository extends Repository {
  /** The first projections of exactly these tables that the teams own, smallest first. */
  candidatesFor(tableIds: string[], teams: TeamScope, limit: number): Promise<ProjectionCandidate[]> {
    return this.db.$queryRaw`
      SELECT d.id, d."tableId", d.sql, d."maxStalenessSeconds", d.failures, t.name, t.path,
        EXISTS (SELECT FROM maskings m WHERE m."tableId" = t.id AND m.masks <> '{}') AS "isMasked", s.sources
      FROM derivations d JOIN tables t ON t.id = d."tableId", LATERAL (
        SELECT json_agg(json_build_object('name', s.name, 'location', o.path)) AS sources, array_agg(o.id) AS ids
        FROM derivation_sources s JOIN tables o ON o.id = s."tableId" WHERE s."derivationId" = d.id) s
      WHERE d.kind = 'projection' AND s.ids @> ${tableIds}::uuid[] AND s.ids <@ ${tableIds}::uuid[]
        AND d.id IN (SELECT "derivationId" FROM derivation_sources WHERE "tableId" = ANY (${tableIds}::uuid[]))
        AND (${teams === undefined} OR t.owner = ANY (${teams ?? []}::text[]))
      ORDER BY (SELECT bytes FROM table_observations WHERE "tableId" = t.id), t.name LIMIT ${limit}`;
  }

  /** Counts a query that the projection answered in `ms`. */
  async recordHit(id: string, ms: number): Promise<void> {
    await this.db.$executeRaw`
        UPDATE derivations SET hits = hits + 1, "savedMs" = "savedMs" + greatest("sourceMs" - ${ms}, 0) WHERE id = ${id}::uuid`;
  }

  async recordMisses(ids: string[]): Promise<void> {
    await this.db.derivation.updateMany({ where: { id: { in: ids } }, data: { misses: { increment: 1 } } });
  }

  /** Stores how long these projections' sources took to read. */
  async recordSourceTime(ids: string[], sourceMs: number): Promise<void> {
    await this.db.derivation.updateMany({ where: { id: { in: ids } }, data: { sourceMs } });
  }
}
