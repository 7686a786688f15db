import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { Client } from '../../testing/service/client.ts';
import { Program } from '../../testing/service/program.ts';
import { Servers } from '../../testing/service/servers.ts';

export interface Running {
  client: Client;
  api: Program;
  worker: Program;
}

/** PostgreSQL, Redis, a folder for the tables, and the built program with its default settings. */
export class Stage {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'laketender-fleet-')));
  readonly root = join(this.folder, 'tables');
  readonly db: pg.Pool;
  private readonly programs: Program[] = [];

  private constructor(private readonly servers: Servers) {
    mkdirSync(this.root);
    this.db = new pg.Pool({ connectionString: servers.env.DATABASE_URL, options: '-c timezone=UTC' });
  }

  static async open(): Promise<Stage> {
    const stage = new Stage(await Servers.start());
    const { rows } = await stage.db.query<{ data_directory: string }>('SHOW data_directory');
    const serversFolder = dirname(rows[0]!.data_directory);
    // The programs have process groups of their own, which Ctrl-C does not reach.
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stage.abandon(serversFolder));
    return stage;
  }

  async start(): Promise<Running> {
    const env = { ...this.servers.env, LAKETENDER_TABLE_ROOTS: this.root };
    const api = Program.laketender(['api', '--port', '0', '--data-dir', join(this.folder, 'data')], env);
    const worker = Program.laketender(['worker'], env);
    this.programs.push(api, worker);
    const [client] = await Promise.all([Client.of(api), worker.prints(/Taking jobs/)]);
    return { client, api, worker };
  }

  async stop(): Promise<void> {
    await Promise.all(this.programs.splice(0).map((program) => program.signal('SIGINT')));
  }

  async count(rows: string, values: unknown[] = []): Promise<number> {
    const result = await this.db.query<{ count: number }>(`SELECT count(*)::int FROM ${rows}`, values);
    return result.rows[0]!.count;
  }

  /** The test runner is ending, so nothing here may wait for the event loop. */
  private abandon(serversFolder: string): void {
    for (const program of this.programs) void program.signalGroup('SIGKILL');
    void this.servers.killPostgres();
    void this.servers.killRedis();
    remove(this.folder, serversFolder);
    // The runner has replaced `process.exit` with a function that throws.
    process.kill(process.pid, 'SIGKILL');
  }

  async close(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.dispose()));
    await this.db.end();
    await this.servers.stop();
    remove(this.folder);
  }
}

/** Node's own removal is slow over half a million names. */
function remove(...folders: string[]): void {
  execFileSync('rm', ['-rf', ...folders]);
}
