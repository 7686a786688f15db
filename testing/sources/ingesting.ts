import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DeadLetter, Ingestion } from '@laketender/contracts/ingestions';
import { expect } from 'vitest';
import { readValues } from '../rows.ts';
import type { Deployment } from '../service/deployment.ts';
import { eventually } from '../service/program.ts';
import { timelineGets } from '../service/timeline-gets.ts';

/** When to kill a worker: so many milliseconds after the timeline gets such a file. */
export const MOMENTS: Record<string, [RegExp, number]> = {
  writing: [/\.deltacommit\.inflight$/, 20],
  committed: [/\d\.deltacommit$/, 0],
  reading: [/\d\.deltacommit$/, 400],
};

/** An ingestion that commits every second, into a table of its own name. */
export class Ingesting {
  private constructor(
    private readonly deployment: Deployment,
    readonly created: Ingestion,
  ) {}

  static async start(
    deployment: Deployment,
    name: string,
    source: object,
    target: object = {},
    rest: object = {},
  ) {
    const body = {
      name,
      source,
      target: { path: join(deployment.root, name), ...target },
      commitSeconds: 1,
      ...rest,
    };
    return new Ingesting(deployment, await deployment.api.expecting(201, 'POST', '/ingestions', body));
  }

  get route(): string {
    return `/ingestions/${this.created.id}`;
  }

  get path(): string {
    return this.created.table.path;
  }

  state(): Promise<Ingestion> {
    return this.deployment.api.get(this.route);
  }

  change(change: object): Promise<Ingestion> {
    return this.deployment.api.expecting(200, 'PATCH', this.route, change);
  }

  async pause(): Promise<void> {
    await this.change({ paused: true });
    await this.becomes({ lag: null });
  }

  remove(): Promise<void> {
    return this.deployment.api.expecting(204, 'DELETE', this.route);
  }

  letters(): Promise<DeadLetter[]> {
    return this.deployment.api.all(`${this.route}/dead-letters`);
  }

  becomes(expected: object): Promise<void> {
    return eventually(async () => {
      const state = await this.state();
      expect(state, JSON.stringify(state)).toMatchObject(expected);
    });
  }

  failsWith(cause: string): Promise<void> {
    return this.becomes({ state: 'failing', lastError: { message: expect.stringContaining(cause) } });
  }

  /** Waits until the table has just these rows. */
  holds(rows: object[]): Promise<void> {
    const sorted = (all: object[]) => all.map((row) => JSON.stringify(row, Object.keys(row).sort())).sort();
    return eventually(async () => {
      const { lastError, deadLetters, lag } = await this.state();
      const [found, wanted] = [sorted(await readValues(this.path)), sorted(rows)];
      // The whole difference could have thousands of lines.
      const at = Math.max(
        0,
        wanted.findIndex((row, i) => row !== found[i]),
      );
      const outline = (all: string[]) => ({ count: all.length, firstToDiffer: all.slice(at, at + 5) });
      expect(outline(found), JSON.stringify({ lastError, deadLetters, lag })).toEqual(outline(wanted));
    });
  }

  /** `feed` is called again and again while the ingestion runs, so a slow start piles up no backlog. */
  async killWorkers(feed: () => Promise<unknown>, chosen = Object.values(MOMENTS)): Promise<void> {
    const over = new AbortController();
    const feeding = (async () => {
      while (!over.signal.aborted) {
        if ((await this.state()).state !== 'waiting') await feed();
        await sleep(250);
      }
    })();
    const killing = async (): Promise<void> => {
      for (const [name, delayMs] of chosen) {
        await timelineGets(this.path, name);
        if (delayMs > 0) await sleep(delayMs);
        await this.deployment.worker.signalGroup('SIGKILL');
        await this.deployment.startWorker();
      }
    };
    await Promise.all([feeding, killing().finally(() => over.abort())]);
  }
}
