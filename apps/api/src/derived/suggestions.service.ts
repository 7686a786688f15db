import type { Suggestion, SuggestionQuery } from '@laketender/contracts/derived';
import type { Page } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { isOwnedBy } from '../auth/teams.ts';

const MAX_LISTED = 50;

@Injectable()
export class SuggestionsService {
  constructor(private readonly store: Store) {}

  /**
   * Lists suggested projections, costliest first. A suggestion is left out if one of its tables has gained a
   * projection since the query last ran, until another run shows that it is still needed. An admin's filters
   * can quote masked values, so only admins see suggestions for a table with masks.
   */
  async list({ minMs, minRuns }: SuggestionQuery, { role, teams }: Caller): Promise<Page<Suggestion>> {
    const rows = await this.store.db.$queryRaw<
      (Omit<Suggestion, 'lastAt'> & { lastAt: Date; tableIds: string[] })[]
    >`
      SELECT id, sql, runs, round("totalMs" / runs) AS "meanMs", "lastAt", "tableIds" FROM suggestions
      WHERE runs >= ${minRuns} AND "totalMs" / runs >= ${minMs}
        AND cardinality("tableIds") = (SELECT count(*) FROM tables WHERE id = ANY ("tableIds") AND ${isOwnedBy({ teams })})
        AND NOT EXISTS (
          SELECT FROM derivations d JOIN derivation_sources s ON s."derivationId" = d.id
          WHERE kind = 'projection' AND s."tableId" = ANY ("tableIds") AND (d.sql = suggestions.sql OR "createdAt" > "lastAt"))
      ORDER BY "totalMs" DESC LIMIT ${MAX_LISTED}`;
    const items: Suggestion[] = [];
    for (const { tableIds, lastAt, ...suggestion } of rows) {
      const reading = { reads: [], readsAll: true, sources: tableIds.map((tableId) => ({ tableId })) };
      if (role === 'admin' || !(await this.store.masks.maskedColumnReadBy(reading)))
        items.push({ ...suggestion, lastAt: lastAt.toISOString() });
    }
    return { items, next: null };
  }
}
