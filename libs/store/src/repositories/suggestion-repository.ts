import type { Suggestion, SuggestionQuery } from '@laketender/contracts/derived';
import { isOwnedBy, type TeamScope } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository } from './repository.ts';

export type StoredSuggestion = Omit<Suggestion, 'lastAt'> & { lastAt: Date; tableIds: string[] };

/** Slow queries that one projection would answer. */
export class SuggestionRepository extends Repository {
  /** Counts a run of a query that took `ms`. */
  async recordRun({ id, sql }: { id: string; sql: string }, tableIds: string[], ms: number): Promise<void> {
    const seen = { sql: storable(sql), tableIds, lastAt: new Date() };
    await this.db.suggestion.upsert({
      where: { id },
      create: { id, ...seen, runs: 1, totalMs: ms },
      update: { ...seen, runs: { increment: 1 }, totalMs: { increment: ms } },
    });
  }

  /**
   * Lists the suggestions whose tables all belong to the teams, costliest first. One is left out if any of
   * its tables has gained a projection since the query last ran, until another run shows that it is still
   * needed.
   */
  costliest(
    { minMs, minRuns }: SuggestionQuery,
    teams: TeamScope,
    limit: number,
  ): Promise<StoredSuggestion[]> {
    return this.db.$queryRaw`
      SELECT id, sql, runs, round("totalMs" / runs) AS "meanMs", "lastAt", "tableIds" FROM suggestions
      WHERE runs >= ${minRuns} AND "totalMs" / runs >= ${minMs}
        AND cardinality("tableIds") = (SELECT count(*) FROM tables WHERE id = ANY ("tableIds") AND ${isOwnedBy(teams)})
        AND NOT EXISTS (
          SELECT FROM derivations d JOIN derivation_sources s ON s."derivationId" = d.id
          WHERE kind = 'projection' AND s."tableId" = ANY ("tableIds") AND (d.sql = suggestions.sql OR "createdAt" > "lastAt"))
      ORDER BY "totalMs" DESC LIMIT ${limit}`;
  }
}
