import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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
    return new Stage(await Servers.start());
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

  async close(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.dispose()));
    await this.db.end();
    await this.servers.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
