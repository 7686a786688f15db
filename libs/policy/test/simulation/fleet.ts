import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { factsOf } from '@laketender/observer/facts';
import { TableWatch } from '@laketender/services/table-watch/table-watch';
import { openStorage } from '@laketender/storage/open-storage';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect } from 'vitest';
import { Random } from '../../../../testing/proof/random.ts';
import { readValues } from '../../../../testing/rows.ts';
import { liveFilesOf } from '../../../services/test/proof/table-state.ts';
import { decide } from '../../src/decide.ts';
import { BUILT_IN_PROFILES } from '../../src/profiles/built-in.ts';
import { resolveSettings } from '../../src/profiles/resolve.ts';
import { SimulatedClock } from './clock.ts';
import { attemptJob } from './worker.ts';
import { ModelWriter } from './writer.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const START = Date.UTC(2025, 0, 1);
const WORKERS = 2;
const KEEP_HOURS = 0.5;
const LONGEST_DRAIN = 24 * HOUR;

/** The `olap` profile, at a scale at which every service falls due within hours. */
const overridesFor = (priority) => ({
  clustering: { minSmallFiles: 2, quietMinutes: 3 },
  cleaning: { keepCommits: 2, keepHours: KEEP_HOURS },
  archival: { keepMin: 4, keepMax: 8 },
  scheduling: { priority, engine: 'native' },
});

/** Tables with a writer each, and a pool of workers that is too small for them. */
export class Fleet {
  readonly clock = new SimulatedClock(START);
  readonly counts = {};
  /** The longest that a table has been in line for a worker. */
  longestWaitMs = 0;
  hasFaults = true;
  private writing = 0;

  constructor(
    seed,
    private readonly hours,
  ) {
    this.random = new Random(`simulation ${seed}`);
    const versions = this.random.shuffled([6, 8, 9, this.random.pick([6, 8, 9])]);
    this.tables = ['high', 'high', 'high', 'low'].map((priority, position) => {
      const writer = new ModelWriter(this, versions[position]);
      const policy = { profile: 'olap', overrides: overridesFor(priority), switches: [] };
      const { settings } = resolveSettings(policy, (name) => BUILT_IN_PROFILES[name].settings, START);
      const watch = new TableWatch(openStorage(writer.path));
      return { writer, path: writer.path, settings, watch, jobs: [], decisions: [], snapshots: [] };
    });
  }

  count(event) {
    this.counts[event] = (this.counts[event] ?? 0) + 1;
  }

  /** Writers and faults last for `hours`. Then the services go on until none is needed. */
  async run() {
    for (const table of this.tables) this.clock.spawn(() => this.keepWriting(table));
    this.clock.spawn(() => this.keepScheduling());
    await this.clock.run();
  }

  /** Readers see what was acknowledged, and a query that began within the retention still has its files. */
  async expectSafe(table) {
    const rows = (await readValues(table.path)).map(({ id, ts }) => `${id} ${ts}`);
    const replay = [...table.writer.rows].map((row) => row.join(' '));
    expect(rows.sort(), `the rows on version ${table.writer.table.version}`).toEqual(replay.sort());
    const needed = table.snapshots.filter(({ at }) => at > this.clock.now - KEEP_HOURS * HOUR);
    const lost = needed.flatMap(({ files }) => files).filter((file) => !existsSync(join(table.path, file)));
    expect(lost, 'files that a query within the retention needs').toEqual([]);
  }

  private async keepWriting(table) {
    this.writing++;
    while (this.clock.now < START + this.hours * HOUR) {
      const ending = await table.writer.write();
      this.count(`writes ${ending}`);
      await this.clock.sleep(this.random.between(0, 16 * MINUTE));
    }
    this.hasFaults = --this.writing > 0;
  }

  private async keepScheduling() {
    for (;;) {
      await this.clock.sleep(this.random.between(0.5 * MINUTE, 1.5 * MINUTE));
      const line = [];
      for (const table of this.tables) {
        const { next, validUntil } = await this.decideOn(table);
        table.validUntil = validUntil;
        table.inLineSince = next ? (table.inLineSince ?? this.clock.now) : undefined;
        if (next) line.push({ table, ...next });
        this.longestWaitMs = Math.max(this.longestWaitMs, this.clock.now - (table.inLineSince ?? Infinity));
      }
      const running = this.tables.filter(({ jobs }) => jobs[0]?.endedAt === null).length;
      line.sort((a, b) => a.place - b.place);
      for (const { table, request, reason } of line.slice(0, WORKERS - running))
        this.start(table, request, reason);

      const isSettled = this.tables.every(({ validUntil }) => validUntil === Infinity);
      if (this.writing === 0 && running + line.length === 0 && isSettled) return;
      const unsettled = this.tables.flatMap(({ decisions }) =>
        decisions.filter(({ state }) => state === 'waiting'),
      );
      if (this.clock.now > START + this.hours * HOUR + LONGEST_DRAIN)
        throw new Error(`The services never came to rest: ${JSON.stringify(unsettled)}`);
    }
  }

  private async decideOn(table) {
    const { now } = this.clock;
    const names = (await openTable(table.path)).timeline.instants
      .map(({ files }) => Object.values(files))
      .join();
    if (names !== table.names || table.facts.pending.length > 0) {
      const view = await table.watch.observe();
      Object.assign(table, { names, facts: await factsOf(view), files: await liveFilesOf(view.table) });
      await table.writer.followClusterings(view.table);
    }
    table.snapshots.push({ at: now, files: table.files });
    const { facts, settings, jobs, decisions: previous } = table;
    const verdict = decide({
      ...{
        now,
        facts,
        settings,
        jobs,
        previous,
        profile: 'olap',
        lock: { provider: 'filesystem' },
        writer: {},
      },
      ...{ observationError: null, doctorFindings: [], paused: false, managedSince: START, changedAt: START },
      ...{ checkpoints: [], bytesLastDay: 0 },
    });
    table.decisions = verdict.decisions;
    return verdict;
  }

  private start(table, request, reason) {
    const job = { service: request.service, state: 'running', reason, endedAt: null, took: null };
    table.jobs.unshift(job);
    table.inLineSince = undefined;
    const attempt = async () => {
      const outcome = await attemptJob(this, table.path, request, attempt);
      await this.expectSafe(table);
      if (!outcome) return;
      const state = { skipped: 'skipped', failed: 'failed' }[outcome.kind] ?? 'succeeded';
      this.count(state === 'succeeded' ? job.service : `jobs ${state}`);
      Object.assign(job, { state, reason: outcome.reason ?? reason, endedAt: this.clock.now });
    };
    // These tables are tiny, so a worker is held for as long as one of a real size would take.
    this.clock.spawn(() => this.clock.sleep(this.random.between(2 * MINUTE, 12 * MINUTE)).then(attempt));
  }
}
