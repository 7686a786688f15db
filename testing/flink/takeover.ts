import { existsSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Decision } from '@laketender/contracts/decisions';
import type { Job } from '@laketender/contracts/jobs';
import type { WriterSettings } from '@laketender/contracts/onboarding';
import type { NewTableBody, Table } from '@laketender/contracts/tables';
import { openTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { expect } from 'vitest';
import type { Deployment } from '../service/deployment.ts';
import { eventually } from '../service/program.ts';
import { diagnoseTable } from '../services.ts';
import type { ChangeFeed } from './change-feed.ts';

const STEP_TIMEOUT_MS = 600_000;
const CHANGES_PER_TICK = 10;
const TICK_MS = 500;

/** `olap` keeps 6 hours of history, which is longer than the proof runs. */
export const SHORT_HISTORY = {
  cleaning: { keepCommits: 5, keepHours: 0, everyMinutes: 0 },
  archival: { keepMin: 7, keepMax: 9 },
};

/** A Flink job, or a model of one. */
export interface StreamingJob {
  /** Why the job has failed, or null. */
  readonly failure: string | null;
  /** Resumes from the job's state, if it has any. `pasted` is the text of the writer settings. */
  start(pasted?: string): Promise<void>;
  stopWithSavepoint(): Promise<void>;
  /** The next checkpoint flushes its files and never completes, so a restart abandons its instant. */
  stallCheckpoint(): Promise<void>;
  /** The job dies after its next checkpoint and before that one's commit, which a restart then makes. */
  dieBeforeCommit(): Promise<void>;
  /** The table's rows as Hudi reads them, in the form of `ChangeFeed.rows`. */
  read(): Promise<string[]>;
  /** Ends the job without any cleanup. */
  kill(): Promise<void>;
}

/** The steps by which the service takes over from a streaming job, and what must hold after each. */
export class Takeover {
  table!: Table;
  private pasted = '';
  private readonly commits = new Set<string>();

  constructor(
    private readonly service: Deployment,
    private readonly job: StreamingJob,
    private readonly feed: ChangeFeed,
    private readonly path: string,
  ) {}

  /** The job runs with its own settings for some commits, and is then restarted with ours added. */
  async adopt(commits: number, registration: Omit<NewTableBody, 'path'>): Promise<void> {
    await this.job.start();
    await this.feedUntil(`${commits} commits`, () => this.commits.size >= commits);
    await this.job.stopWithSavepoint();
    this.table = await this.service.api.register({ path: this.path, ...registration });
    const route = `/tables/${this.table.id}/writer-settings?engine=flink`;
    this.pasted = (await this.service.api.get<WriterSettings>(route)).text;
    await this.restart();
  }

  restart(): Promise<void> {
    return this.job.start(this.pasted);
  }

  /** Feeds the job until each service has succeeded so many more times. */
  async serve(more: Record<string, number>): Promise<void> {
    const before = await this.succeededJobs();
    await this.feedUntil(`further jobs, ${JSON.stringify(more)}`, async () => {
      const now = await this.succeededJobs();
      return Object.entries(more).every(([name, count]) => (now[name] ?? 0) >= (before[name] ?? 0) + count);
    });
  }

  /** Kills the job once it has written files for a checkpoint that never completes. Returns their instant. */
  async killInCheckpoint(): Promise<string> {
    await this.feedDuring(this.job.stallCheckpoint());
    // The commit of the checkpoint before may still be under way.
    const time = await eventually(async () => {
      const [newest] = (await this.pendingWrites()).slice(-1);
      expect(this.filesOf(newest!.time)).not.toEqual([]);
      await sleep(3000);
      expect((await this.pendingWrites()).at(-1)?.time).toBe(newest!.time);
      return newest!.time;
    }, STEP_TIMEOUT_MS);
    await this.job.kill();
    return time;
  }

  /** Has the job die between a checkpoint and its commit. Returns the instant that its state holds. */
  async killBeforeCommit(): Promise<string> {
    await this.feedDuring(this.job.dieBeforeCommit());
    const written = (await this.pendingWrites()).filter(({ time }) => this.filesOf(time).length > 0);
    const { time } = written.at(-1)!;
    expect(readdirSync(join(this.path, '.hoodie/.heartbeat')), 'the heartbeats').toContain(time);
    return time;
  }

  /** Leaves the heartbeats of the job's pending writes as an outage of ten minutes would. */
  async expireHeartbeats(): Promise<void> {
    const then = new Date(Date.now() - 600_000);
    for (const { time } of await this.pendingWrites()) {
      const heartbeat = join(this.path, '.hoodie/.heartbeat', time);
      if (existsSync(heartbeat)) utimesSync(heartbeat, then, then);
    }
  }

  /** Even when it is asked to, the service must leave the instant and its files to the job's restart. */
  async expectSpared(time: string): Promise<void> {
    const files = this.filesOf(time);
    await this.service.api.run(this.table, { service: 'rollback' });
    expect((await this.pendingWrites()).map((write) => write.time)).toContain(time);
    expect(this.filesOf(time)).toEqual(files);
  }

  async expectCommitted(time: string): Promise<void> {
    await this.feedUntil(`the commit of ${time}`, () => this.commits.has(time));
  }

  async expectRolledBack(time: string): Promise<void> {
    await this.feedUntil(`the rollback of ${time}`, async () => {
      return !(await this.pendingWrites()).some((write) => write.time === time);
    });
    expect(this.commits).not.toContain(time);
    await eventually(async () => expect(await this.succeededJobs()).toHaveProperty('rollback'));
  }

  /** Once the job has caught up, the service and Hudi must both read the replay's rows. */
  async expectReplay(): Promise<void> {
    const sql = `SELECT id, region, amount, ts FROM "${this.table.name}"`;
    await eventually(async () => {
      if (this.job.failure !== null) return;
      const { rows } = await this.service.api.query(sql);
      expect(rows.map((row) => row.join()).sort()).toEqual(this.feed.rows);
    }, STEP_TIMEOUT_MS);
    expect(this.job.failure).toBeNull();
    expect(await this.job.read()).toEqual(this.feed.rows);
  }

  /** Stops the job and the services. No job of ours may have failed, and the table must be sound. */
  async finish(): Promise<object> {
    await this.service.api.expecting(200, 'PATCH', `/tables/${this.table.id}`, { paused: true });
    await eventually(async () => {
      expect((await this.jobs()).filter(({ state }) => state === 'running')).toEqual([]);
    }, STEP_TIMEOUT_MS);
    await this.expectReplay();
    await this.job.stopWithSavepoint();
    await this.instants();
    const failed = (await this.jobs()).filter(({ state }) => state === 'failed');
    expect(failed.map(({ service, reason }) => `${service}: ${reason}`)).toEqual([]);
    const { findings, unchecked } = await diagnoseTable(this.path, { timezone: 'UTC' });
    expect(findings.filter(({ severity }) => ['critical', 'high'].includes(severity))).toEqual([]);
    expect(unchecked).toEqual([]);
    const jobs = await this.succeededJobs();
    return { ...this.feed.counts, rows: this.feed.rows.length, commits: this.commits.size, jobs };
  }

  private async feedDuring(step: Promise<void>): Promise<void> {
    let isOver = false;
    await Promise.all([step.finally(() => (isOver = true)), this.feedUntil('a checkpoint', () => isOver)]);
  }

  private async feedUntil(what: string, isDone: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = performance.now() + STEP_TIMEOUT_MS;
    while (!(await isDone())) {
      expect(this.job.failure).toBeNull();
      if (performance.now() > deadline)
        throw new Error(`Gave up waiting for ${what}.\n${await this.state()}`);
      this.feed.add(CHANGES_PER_TICK);
      await sleep(TICK_MS);
      await this.instants();
    }
  }

  private async state(): Promise<string> {
    if (!this.table) return '';
    const decisions = await this.service.api.all<Decision>(`/tables/${this.table.id}/decisions`);
    const lines = [...decisions, ...(await this.jobs()).slice(0, 5)];
    return lines.map(({ service, state, reason }) => `${service} is ${state}: ${reason}`).join('\n');
  }

  /** Also notes the job's commits, since archival takes them off the timeline. */
  private async instants(): Promise<Instant[]> {
    if (!existsSync(join(this.path, '.hoodie/hoodie.properties'))) return [];
    const { timeline, config } = await openTable(this.path);
    const action = config.type === 'MERGE_ON_READ' ? 'deltacommit' : 'commit';
    const writes = timeline.instants.filter((instant) => instant.action === action);
    for (const { time, state } of writes) if (state === 'completed') this.commits.add(time);
    return writes;
  }

  private async pendingWrites(): Promise<Instant[]> {
    return (await this.instants()).filter(({ state }) => state !== 'completed');
  }

  /** By their markers. */
  private filesOf(time: string): string[] {
    const folder = join(this.path, '.hoodie/.temp', time);
    const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
    return names.filter((name) => /\.marker\.[A-Z]+$/.test(name)).sort();
  }

  private jobs(): Promise<Job[]> {
    return this.service.api.all(`/jobs?table=${this.table.id}`);
  }

  private async succeededJobs(): Promise<Record<string, number>> {
    const counts: Record<string, number> = {};
    for (const { service, state } of await this.jobs())
      if (state === 'succeeded') counts[service] = (counts[service] ?? 0) + 1;
    return counts;
  }
}
