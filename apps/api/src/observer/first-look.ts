import { AT_ONCE, Store } from '@laketender/store';
import { Injectable } from '@nestjs/common';
import { History } from '../history/history.ts';
import { sight } from './look.ts';
import { columnsOf } from './observations.ts';
import { Watches, type Watched } from './watches.ts';

/** The look at a table that is about to be registered. */
@Injectable()
export class FirstLook {
  constructor(
    private readonly watches: Watches,
    private readonly store: Store,
    private readonly history: History,
  ) {}

  /** Gives the table's own name, the columns for its row, and what to call once that row exists. */
  async at(table: Watched) {
    const observedAt = await this.store.now();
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
