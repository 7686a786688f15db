import { Injectable } from '@nestjs/common';
import { History } from '../history/history.ts';
import { sight } from './look.ts';
import { AT_ONCE, columnsOf, Observations } from './observations.ts';
import { Watches, type Watched } from './watches.ts';

/** The look at a table that is about to be registered. */
@Injectable()
export class FirstLook {
  constructor(
    private readonly watches: Watches,
    private readonly observations: Observations,
    private readonly history: History,
  ) {}

  /** Gives the table's own name, the columns for its row, and what to call once that row exists. */
  async at(table: Watched) {
    const observedAt = await this.observations.now();
    const sighting = await this.watches.lookAt(table, sight);
    // Its next look is due, but is not asked for, and so costs only a listing.
    const times = {
      observedAt,
      changedAt: observedAt,
      nextObservationAt: observedAt,
      nextDecisionAt: AT_ONCE,
    };
    return {
      name: sighting.name,
      columns: { ...columnsOf(sighting), ...times },
      beginHistory: (id: string) => this.history.recordTable(id, observedAt, sighting.observation),
    };
  }
}
