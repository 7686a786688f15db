import type { FleetHistory, TableHistory } from '@laketender/contracts/history';
import { carryForward, rangeOf } from '@laketender/store/sample-steps';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { noSuchTable } from '../tables/no-such-table.ts';
import { teamHistoryOf } from './team-history.ts';

@Injectable()
export class History {
  constructor(private readonly store: Store) {}

  async ofTable(tableId: string, hours: number): Promise<TableHistory> {
    const range = rangeOf(hours, Date.now());
    const { stepMs } = range;
    const first = new Date(range.firstMs);
    const { table, tableSample } = this.store.db;
    const [count, before, within] = await Promise.all([
      table.count({ where: { id: tableId } }),
      tableSample.findMany({
        where: { tableId, stepMs, at: { lt: first } },
        orderBy: { at: 'desc' },
        take: 1,
      }),
      tableSample.findMany({ where: { tableId, stepMs, at: { gte: first } }, orderBy: { at: 'asc' } }),
    ]);
    if (count === 0) throw noSuchTable(tableId);
    const points = carryForward([...before, ...within], range).map(({ atMs, sample }) => {
      const {
        files,
        bytes,
        logFiles,
        logBytes,
        smallFiles,
        supersededBytes,
        instants,
        lastWriteAt,
        oldestLogAt,
      } = sample;
      const ageOf = (moment: Date | null) =>
        moment && Math.max(0, Math.round((atMs - moment.getTime()) / 1000));
      return {
        at: new Date(atMs).toISOString(),
        ...{ files, bytes, logFiles, logBytes, smallFiles, supersededBytes, instants },
        recordsPerSecond: rateAt(atMs, stepMs, sample),
        secondsSinceWrite: ageOf(lastWriteAt),
        oldestLogSeconds: ageOf(oldestLogAt),
      };
    });
    return { stepSeconds: stepMs / 1000, points };
  }

  /**
   * The fleet is sampled whether or not it changes, so a step without a sample is one in which no server ran.
   */
  async ofFleet(hours: number, caller: Teams = {}): Promise<FleetHistory> {
    if (caller.teams) return teamHistoryOf(this.store, rangeOf(hours, Date.now()), caller);
    const { stepMs, firstMs, nowMs } = rangeOf(hours, Date.now());
    const samples = await this.store.db.fleetSample.findMany({
      where: { stepMs, at: { gte: new Date(firstMs) } },
      orderBy: { at: 'asc' },
      omit: { stepMs: true },
    });
    const points = samples.map((sample) => ({
      ...sample,
      at: new Date(Math.min(sample.at.getTime() + stepMs, nowMs)).toISOString(),
    }));
    return { stepSeconds: stepMs / 1000, points };
  }
}

const QUIET_AFTER_MS = 3_600_000;

/**
 * Returns the write rate at a time. The rate of the last commits holds only while more commits can be
 * expected, and is 0 after that.
 */
function rateAt(
  atMs: number,
  stepMs: number,
  { recordsPerSecond, lastWriteAt }: { recordsPerSecond: number | null; lastWriteAt: Date | null },
): number | null {
  return lastWriteAt && atMs - lastWriteAt.getTime() > Math.max(stepMs, QUIET_AFTER_MS)
    ? 0
    : recordsPerSecond;
}
