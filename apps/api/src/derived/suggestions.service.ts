import type { Suggestion, SuggestionQuery } from '@laketender/contracts/derived';
import type { Page } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';

const MAX_LISTED = 50;

@Injectable()
export class SuggestionsService {
  constructor(private readonly store: Store) {}

  /**
   * Lists suggested projections, costliest first. An admin's filters can quote masked values, so only admins
   * see suggestions for a table with masks.
   */
  async list(query: SuggestionQuery, { role, teams }: Caller): Promise<Page<Suggestion>> {
    const rows = await this.store.suggestions.costliest(query, teams, MAX_LISTED);
    const items: Suggestion[] = [];
    for (const { tableIds, lastAt, ...suggestion } of rows) {
      const reading = { reads: [], readsAll: true, sources: tableIds.map((tableId) => ({ tableId })) };
      if (role === 'admin' || !(await this.store.masks.maskedColumnReadBy(reading)))
        items.push({ ...suggestion, lastAt: lastAt.toISOString() });
    }
    return { items, next: null };
  }
}
