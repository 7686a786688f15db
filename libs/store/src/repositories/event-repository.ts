import type { EventQuery } from '@laketender/contracts/events';
import type { EventRow } from '../rows/models.ts';
import { tablesOf, type TeamScope } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';

/** The published events. */
export class EventRepository extends Repository {
  append(data: Omit<EventRow, 'id' | 'at'>[]): Promise<EventRow[]> {
    return this.db.event.createManyAndReturn({
      data: data.map((event) => ({ ...event, summary: storable(event.summary) })),
    });
  }

  /** Lists events, oldest first. */
  list(
    { table, owner }: Pick<EventQuery, 'table' | 'owner'>,
    teams: TeamScope,
    { after, take }: PageRange<bigint>,
  ): Promise<EventRow[]> {
    return this.db.event.findMany({
      where: { id: { gt: after }, tableId: table, owner, AND: tablesOf(teams) },
      orderBy: { id: 'asc' },
      take,
    });
  }

  /** The id of the latest event, or 0. */
  async lastId(): Promise<bigint> {
    return (await this.db.event.aggregate({ _max: { id: true } }))._max.id ?? 0n;
  }
}
