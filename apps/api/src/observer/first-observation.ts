import { AT_ONCE } from '@laketender/store/clock';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import { History } from '../history/history.ts';
import { columnsOf, type Columns } from './observations.ts';
import { observeInFull } from './observe.ts';
import { Watches, type Watched } from './watches.ts';

export interface TableToRegister {
  /** The name in the table's properties. */
  name: string;
  columns: Columns & Record<'observedAt' | 'changedAt' | 'nextObservationAt' | 'nextDecisionAt', Date>;
  /** Records the table's first history sample. Call it once the table has its database row. */
  beginHistory: (id: string) => Promise<void>;
}

/** Makes the first observation of a table that is about to be registered. */
@Injectable()
export class FirstObservation {
  constructor(
    private readonly watches: Watches,
    private readonly store: Store,
    private readonly history: History,
  ) {}

  async at(table: Watched): Promise<TableToRegister> {
    const observedAt = await this.store.now();
    const state = await this.watches.withWatch(table, observeInFull);
    // The next observation is due at once, but not as an explicit request, so it costs only a timeline
    // listing.
    const times = {
      observedAt,
      changedAt: observedAt,
      nextObservationAt: observedAt,
      nextDecisionAt: AT_ONCE,
    };
    return {
      name: state.name,
      columns: { ...columnsOf(state), ...times },
      beginHistory: (id: string) => this.history.recordTable(id, observedAt, state.observation),
    };
  }
}
