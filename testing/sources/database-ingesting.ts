import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Comparison } from '@laketender/contracts/ingestions';
import { expect } from 'vitest';
import { readValues } from '../rows.ts';
import type { Deployment } from '../service/deployment.ts';
import { eventually } from '../service/program.ts';
import type { SourceDatabase } from './databases.ts';
import { Ingesting } from './ingesting.ts';

/** The rows change only with these, which take far less time to list than the rows take to read. */
function completedInstantsOf(path: string): string {
  const timeline = [`${path}/.hoodie/timeline`, `${path}/.hoodie`].find((folder) => existsSync(folder))!;
  return String(readdirSync(timeline).filter((name) => /^[\d_]+\.(?!inflight)\w+$/.test(name)));
}

/** Ingests the tables of one server, and compares them with their copies. */
export class DatabaseIngesting {
  private readonly started: Ingesting[] = [];

  constructor(
    readonly deployment: Deployment,
    readonly database: SourceDatabase,
  ) {}

  async start(table: string, { source = {}, target = {}, name = table, ...rest } = {}): Promise<Ingesting> {
    const connection = { ...this.database.connection, table, ...source };
    // No service is needed, and each would take time from the test.
    const design = { profile: 'observe', ...target };
    const ingesting = await Ingesting.start(
      this.deployment,
      `${this.database.label}_${name}`,
      connection,
      design,
      rest,
    );
    this.started.push(ingesting);
    return ingesting;
  }

  /** Gives the reason. */
  async refuses(table: string, source = {}, target = {}): Promise<string> {
    const { api, root } = this.deployment;
    const body = {
      name: 'refused',
      source: { ...this.database.connection, table, ...source },
      target: { path: `${root}/refused`, ...target },
    };
    return (await api.expecting<{ detail: string }>(422, 'POST', '/ingestions', body)).detail;
  }

  async removeAll(): Promise<void> {
    const remove = (each: Ingesting) => this.deployment.api.send('DELETE', each.route);
    await Promise.all(this.started.splice(0).map(remove));
  }

  /** Waits until the copy has just the source's rows, in the source's columns. */
  async equalsSource(ingesting: Ingesting, context = ''): Promise<void> {
    const rows = await this.database.sql(`SELECT * FROM ${ingesting.created.source.table}`);
    const names = Object.keys(rows[0] ?? {});
    const lines = (all: Record<string, unknown>[]) =>
      all.map((row) => JSON.stringify(names.map((name) => row[name]))).sort();
    const wanted = lines(rows);
    // Tests wait here hundreds of times, so the steps are shorter than those of `eventually`.
    let lastRead: string | undefined;
    for (const deadline = performance.now() + 100_000; performance.now() < deadline; await sleep(100)) {
      const completed = completedInstantsOf(ingesting.path);
      if (completed === lastRead) continue;
      lastRead = completed;
      if (String(lines(await readValues(ingesting.path))) === String(wanted)) return;
    }
    const found = lines(await readValues(ingesting.path));
    const only = (one: string[], other: string[]) =>
      one
        .filter((line) => !other.includes(line))
        .slice(0, 5)
        .map((line) => line.replace(/(\w{20})\w{20,}/g, '$1…'));
    expect(
      { count: found.length, rows: only(found, wanted) },
      `${context} ${JSON.stringify(await ingesting.state())}`,
    ).toEqual({ count: wanted.length, rows: only(wanted, found) });
  }

  /** Asks for a comparison, and gives its account. */
  async compare(ingesting: Ingesting, action: 'copy' | 'reconcile', body?: object): Promise<Comparison> {
    await this.deployment.api.expecting(202, 'POST', `${ingesting.route}/${action}`, body);
    await ingesting.becomes({ requested: null });
    return (await ingesting.state()).lastComparison!;
  }

  /** Kills the worker's ingestion processes, as the kernel does when memory runs out. */
  async killProcesses(): Promise<void> {
    await eventually(() => {
      const { pid } = this.deployment.worker;
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
      const chosen = children.filter((child) =>
        readFileSync(`/proc/${child}/cmdline`, 'utf8').includes('ingestion'),
      );
      expect(chosen).not.toEqual([]);
      for (const child of chosen) process.kill(Number(child), 'SIGKILL');
    });
  }
}
