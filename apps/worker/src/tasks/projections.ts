import { messageOf } from '@laketender/common/errors';
import type { Offer } from '@laketender/contracts/derived-work';
import type { Verdict } from '@laketender/contracts/queries';
import type { Principal, QueryResult } from '@laketender/contracts/query-work';
import type { TableRoots } from '@laketender/security/table-roots';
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
    const rows = await this.store.projections.candidatesFor(this.tableIds, teams, MAX_TRIED);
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
    const { projections, refreshes, suggestions } = this.store;
    const idsOf = (...outcomes: Verdict['outcome'][]): string[] =>
      verdicts.filter(({ outcome }) => outcomes.includes(outcome)).map(({ name }) => this.ids.get(name)!);
    const [used] = idsOf('used');
    if (used) await projections.recordHit(used, ms);
    else if (verdicts.length > 0) await projections.recordMisses([...this.ids.values()]);
    // A stale projection could have answered, so this query's time is the cost of reading its sources.
    if (!used && idsOf('stale').length > 0) await projections.recordSourceTime(idsOf('stale'), ms);
    await refreshes.requestIfIdle(idsOf('stale'), false);
    await refreshes.requestIfIdle(idsOf('broken'), true);
    if (suggestion) await suggestions.recordRun(suggestion, this.tableIds, ms);
  }
}
