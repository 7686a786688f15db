import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { copyOfTable } from '../tables.ts';
import { Client } from './client.ts';
import { putEmptyDatabaseIn } from './empty-database.ts';
import { Program } from './program.ts';
import { Servers } from './servers.ts';

/**
 * The built command, running as `up`, or under `npm run test:servers` as `api` and `worker` on real
 * PostgreSQL and Redis. The same tests run on both.
 */
export class Deployment {
  api!: Client;
  /** The program that runs jobs. */
  worker!: Program;
  servers: Servers | undefined;
  /** 0 picks a free one. */
  port = 0;
  private folder = '';
  private otherRoots: string[] = [];
  private env: NodeJS.ProcessEnv = {};
  private observeSeconds = 2;
  private workFlags: string[] = [];
  readonly programs: Program[] = [];

  /** Starts before the file's tests, and stops after them. */
  static forThisFile(...otherRoots: string[]): Deployment {
    const deployment = new Deployment();
    deployment.otherRoots = otherRoots;
    beforeAll(() => deployment.start());
    afterAll(() => deployment.stop());
    return deployment;
  }

  withEnv(env: NodeJS.ProcessEnv): this {
    this.env = env;
    return this;
  }

  /** For a file that registers many tables, and seldom waits for a routine observation of one. */
  observingRarely(): this {
    this.observeSeconds = 10;
    return this;
  }

  withWorkFlags(...flags: string[]): this {
    this.workFlags = flags;
    return this;
  }

  /** The one folder in LAKETENDER_TABLE_ROOTS. */
  get root(): string {
    return join(this.folder, 'tables');
  }

  /** A fresh copy of a test table, inside the root. */
  copyOf(name: string): string {
    return copyOfTable(name, mkdtempSync(join(this.root, `${name}-`)));
  }

  /** Starts the worker again. Embedded, that is everything, and `api` is a new client. */
  async startWorker(): Promise<void> {
    if (this.servers) {
      this.worker = this.run('worker', ...this.workFlags);
      await this.worker.prints(/Taking jobs/);
    } else {
      this.worker = this.listen('up');
      this.api = await Client.of(this.worker);
    }
  }

  listen(command: 'up' | 'api'): Program {
    const flags = command === 'up' ? this.workFlags : [];
    return this.run(command, '--port', String(this.port), '--data-dir', join(this.folder, 'data'), ...flags);
  }

  get environment(): NodeJS.ProcessEnv {
    return {
      ...this.servers?.env,
      LAKETENDER_TABLE_ROOTS: [this.root, ...this.otherRoots].join(),
      LAKETENDER_OBSERVE_SECONDS: String(this.observeSeconds),
      LAKETENDER_LEASE_SECONDS: '15',
      LAKETENDER_DRAIN_SECONDS: '0',
      LAKETENDER_CHECKUP_MINUTES: '0',
      ...this.env,
    };
  }

  run(...args: string[]): Program {
    const program = Program.laketender(args, this.environment);
    this.programs.push(program);
    return program;
  }

  private async start(): Promise<void> {
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), 'laketender-service-')));
    mkdirSync(this.root);
    if (!process.env.TEST_ON_SERVERS) {
      await putEmptyDatabaseIn(join(this.folder, 'data'));
      return this.startWorker();
    }
    this.servers = await Servers.start();
    // Both at once, so that they race to migrate the empty database.
    [this.api] = await Promise.all([Client.of(this.listen('api')), this.startWorker()]);
  }

  private async stop(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.dispose()));
    await this.servers?.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
