import type { FleetHistory, TableHistory } from '@laketender/contracts/history';
import { carryForward, rangeOf, type Range } from '@laketender/store/rows/sample-steps';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { Teams } from '../auth/teams.ts';
import { noSuchTable } from '../http/no-such-table.ts';

/** Serves the stored samples as series over time, for charts. It does not read a table's timeline. */
@Injectable()
export class History {
  constructor(private readonly store: Store) {}

  async ofTable(tableId: string, hours: number): Promise<TableHistory> {
    const range = rangeOf(hours, Date.now());
    const { stepMs } = range;
    const [exists, samples] = await Promise.all([
      this.store.tables.exists({ id: tableId }),
      this.store.samples.ofTable(tableId, range),
    ]);
    if (!exists) throw noSuchTable(tableId);
    const points = carryForward(samples, range).map(({ atMs, sample }) => {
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
        files,
        bytes,
        logFiles,
        logBytes,
        smallFiles,
        supersededBytes,
        instants,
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
    const range = rangeOf(hours, Date.now());
    if (caller.teams) return this.ofTeams(caller.teams, range);
    const { stepMs, nowMs } = range;
    const samples = await this.store.samples.ofFleet(range);
    const points = samples.map((sample) => ({
      ...sample,
      at: new Date(Math.min(sample.at.getTime() + stepMs, nowMs)).toISOString(),
    }));
    return { stepSeconds: stepMs / 1000, points };
  }

  /** Returns the history of the totals over the tables that these teams own now. */
  private async ofTeams(teams: string[], range: Range): Promise<FleetHistory> {
    const totals = await this.store.samples.ofTeams(teams, range);
    const points = carryForward(totals, range).map(({ atMs, sample }) => ({
      ...sample,
      at: new Date(atMs).toISOString(),
    }));
    return { stepSeconds: range.stepMs / 1000, points };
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
