import * as pausing from '@laketender/common/pause';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { afterEach, expect, it, vi } from 'vitest';
import { IS_LONG, report, SEED } from '../../../testing/proof/form.ts';
import { entriesOf } from '../../services/test/proof/table-state.ts';
import * as rank from '../src/rank.ts';
import { Fleet } from './simulation/fleet.ts';

const HOUR = 3_600_000;
const HOURS = IS_LONG ? 6 : 2;
const SEEDS = Array.from({ length: IS_LONG ? 8 : 1 }, (_, step) => SEED + step);
/** The greatest head start in a pool's line. */
const LONGEST_WAIT_HOURS = 3;

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

async function simulate(seed, hours) {
  const fleet = new Fleet(seed, hours);
  vi.spyOn(pausing, 'pause').mockImplementation((ms) => fleet.clock.sleep(ms));
  vi.spyOn(LocalStorage.prototype, 'now').mockImplementation(() => fleet.clock.now);
  await fleet.run();
  return fleet;
}

it.each(SEEDS)('with the seed %i, no row is lost and no table starves', async (seed) => {
  const fleet = await simulate(seed, HOURS);
  report(`seed ${seed}`, { ...fleet.counts, longestWaitMinutes: Math.round(fleet.longestWaitMs / 60_000) });

  expect(fleet.counts.compaction).toBeGreaterThan(fleet.tables.length);
  expect(fleet.counts['writes rolled back alive']).toBeUndefined();
  expect(fleet.longestWaitMs / HOUR).toBeLessThan(LONGEST_WAIT_HOURS);
  for (const table of fleet.tables) {
    await fleet.expectSafe(table);
    const { pending, backlog, writes } = table.facts;
    expect({ pending, logs: backlog.logFiles }).toEqual({ pending: [], logs: 0 });
    expect(writes.completed).toBeLessThanOrEqual(table.settings.archival.keepMax);
    const entries = entriesOf(table.path);
    expect(entries.filter((entry) => /lock|\.temp|\.heartbeat/.test(entry))).toEqual([]);
    const completed = entries.flatMap((entry) => /^\.hoodie\/timeline\/(\d+)_\d+\./.exec(entry)?.[1] ?? []);
    expect(completed, 'one completed file for each instant').toEqual([...new Set(completed)]);
  }
});

it.runIf(IS_LONG)('with a line that goes by priority alone, a table is caught starving', async () => {
  vi.spyOn(rank, 'queuePositionOf').mockImplementation(({ settings }) =>
    Number(settings.scheduling.priority === 'low'),
  );

  // Whether the urgent tables ever leave a worker free depends on the seed. One that starves a table fails the proof.
  let longestWaitHours = 0;
  for (const seed of SEEDS) {
    longestWaitHours = (await simulate(seed, HOURS)).longestWaitMs / HOUR;
    report(`seed ${seed}`, { longestWaitHours });
    if (longestWaitHours > LONGEST_WAIT_HOURS) break;
  }

  expect(longestWaitHours).toBeGreaterThan(LONGEST_WAIT_HOURS);
});
