import { expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { bookmarkOf, writesSince } from '../src/time-travel/bookmark.ts';

it('finds a write that completes behind a bookmark', async () => {
  const table = await openTable(copyOfTable('v6_mor_backlog'));
  const { timeline } = table;
  const late = timeline.completedWrites[1];
  const without = (instants) => bookmarkOf(timeline.withInstants(instants));
  const pending = timeline.instants.map((each) => (each === late ? { ...each, state: 'inflight' } : each));
  for (const mark of [without(pending), without(timeline.instants.filter((each) => each !== late))])
    expect((await writesSince(table, mark)).map(({ instant }) => instant)).toEqual([late]);
});
