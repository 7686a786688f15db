import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import type { Client } from '../../testing/service/client.ts';
import type { Fixture } from './fixture.ts';
import { WRITTEN, type Member } from './layout.ts';
import { settings } from './settings.ts';

const COMMIT_EVERY_MS = 1000 / settings.FLEET_COMMITS_A_SECOND;
const POLL_MS = 50;

export interface Commit {
  table: Member;
  at: number;
  /** Until the database had it. */
  seenAfterMs?: number;
}

/** Commits at a steady rate, in turn to a busy table and to an active one, and times how soon each is seen. */
export class Writers {
  readonly commits: Commit[] = [];
  private readonly unseen = new Set<Commit>();
  private readonly failures: unknown[] = [];
  private isStopping = false;
  private readonly loops: Promise<unknown>;

  constructor(
    private readonly fixture: Fixture,
    private readonly client: Client,
    private readonly db: pg.Pool,
    members: Member[],
  ) {
    const loops = [this.write(members), this.watch()];
    this.loops = Promise.all(loops.map((loop) => loop.catch((error: unknown) => this.failures.push(error))));
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.loops;
    if (this.failures.length > 0) throw this.failures[0];
  }

  /** It keeps to the clock, so a slow answer does not lower the load. */
  private async write(members: Member[]): Promise<void> {
    const groups = WRITTEN.map((kind) => members.filter((each) => each.kind === kind));
    const underWay = new Set<Promise<unknown>>();
    for (let n = 0, start = performance.now(); !this.isStopping; n++) {
      const group = groups[n % groups.length]!;
      const commit = this.commit(group[Math.floor(n / groups.length) % group.length]!)
        .catch((error: unknown) => this.failures.push(error))
        .finally(() => underWay.delete(commit));
      underWay.add(commit);
      await sleep(Math.max(0, start + (n + 1) * COMMIT_EVERY_MS - performance.now()));
    }
    await Promise.all(underWay);
  }

  private async commit(table: Member): Promise<void> {
    let at: number | null;
    while ((at = this.fixture.commitTo(table.path)) === null) {
      if (this.isStopping) return;
      await sleep(POLL_MS);
    }
    const commit = { table, at };
    this.commits.push(commit);
    this.unseen.add(commit);
    if (table.sendsHints) await this.client.expecting(200, 'POST', '/hints', { basePath: table.path });
  }

  /** Hinted commits are polled for often, and the many others once a second. */
  private async watch(): Promise<void> {
    for (let n = 0; !this.isStopping; n++) {
      const commits = [...this.unseen].filter(({ table }) => table.sendsHints || n % (1000 / POLL_MS) === 0);
      const { rows } = await this.db.query<{ name: string; ms: number }>(
        `SELECT tables.name, round(date_part('epoch', "lastWriteAt") * 1000) AS ms FROM tables JOIN table_observations ON "tableId" = id
         WHERE tables.name = ANY ($1)`,
        [commits.map(({ table }) => table.name)],
      );
      const lastWrites = new Map(rows.map(({ name, ms }) => [name, ms]));
      for (const commit of commits.filter(({ table, at }) => (lastWrites.get(table.name) ?? 0) >= at)) {
        commit.seenAfterMs = Date.now() - commit.at;
        this.unseen.delete(commit);
      }
      await sleep(POLL_MS);
    }
  }
}
