import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createPool, type Pool } from 'mysql2/promise';
import pg from 'pg';
import { Program } from '../service/program.ts';
import { findProgram, freePort, startPostgres } from '../service/servers.ts';

const ACCOUNT = { host: '127.0.0.1', user: 'shop', password: 'shop-secret', database: 'shop' };

/** A database server of its own, on loopback, with its change log on. */
abstract class SourceDatabase {
  abstract readonly kind: string;
  protected readonly folder = mkdtempSync(join(tmpdir(), 'laketender-source-'));
  protected program: Program | undefined;
  protected port = 0;

  get connection() {
    return { kind: this.kind, ...ACCOUNT, port: this.port };
  }

  /** Several statements run on one connection. */
  abstract sql(text: string): Promise<Record<string, unknown>[]>;

  protected abstract launch(): Promise<void>;
  protected abstract halt(): Promise<void>;

  async start(): Promise<void> {
    this.port = await freePort();
    await this.launch();
  }

  async restart(): Promise<void> {
    await this.halt();
    await this.launch();
  }

  async stop(): Promise<void> {
    await this.halt();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export class Postgres extends SourceDatabase {
  readonly kind = 'postgres';
  private pool: pg.Pool | undefined;

  async sql(text: string): Promise<Record<string, unknown>[]> {
    return [await this.pool!.query(text)].flat().at(-1)!.rows;
  }

  session(): Promise<pg.PoolClient> {
    return this.pool!.connect();
  }

  protected async launch(): Promise<void> {
    const owner = { name: ACCOUNT.user, password: ACCOUNT.password };
    this.program = await startPostgres(this.folder, this.port, owner, ['wal_level=logical', 'fsync=off']);
    // A connection that is closing hears of the server's end.
    this.pool = new pg.Pool({ ...ACCOUNT, port: this.port }).on('error', () => undefined);
  }

  protected async halt(): Promise<void> {
    await this.pool?.end();
    await this.program?.signal('SIGINT');
  }
}

export class MariaDb extends SourceDatabase {
  readonly kind = 'mysql';
  private pool: Pool | undefined;

  async sql(text: string): Promise<Record<string, unknown>[]> {
    return (await this.pool!.query(text))[0] as Record<string, unknown>[];
  }

  protected async launch(): Promise<void> {
    const common = [
      '--no-defaults',
      `--datadir=${this.folder}/data`,
      `--user=${userInfo().username}`,
      '--innodb-log-file-size=16M',
    ];
    if (!this.program) {
      const { user, password, database } = ACCOUNT;
      execFileSync(findProgram('mariadb-install-db'), [...common, '--skip-test-db', '--skip-name-resolve'], {
        stdio: 'pipe',
      });
      writeFileSync(
        join(this.folder, 'init.sql'),
        `CREATE DATABASE IF NOT EXISTS ${database} CHARACTER SET utf8mb4;\nGRANT ALL ON *.* TO ${user}@'127.0.0.1' IDENTIFIED BY '${password}';\n`,
      );
    }
    const network = [
      '--bind-address=127.0.0.1',
      `--port=${this.port}`,
      `--socket=${this.folder}/socket`,
      '--skip-name-resolve',
    ];
    const log = ['--server-id=1', '--log-bin=bin', '--binlog-format=ROW', '--binlog-row-metadata=FULL'];
    // A zone far from UTC shows up any time that is read without one.
    const rest = [
      '--default-time-zone=+12:00',
      '--innodb-flush-log-at-trx-commit=0',
      `--init-file=${this.folder}/init.sql`,
    ];
    this.program = new Program(findProgram('mariadbd', ['/usr/sbin']), [
      ...common,
      ...network,
      ...log,
      ...rest,
    ]);
    await this.program.prints(/ready for connections/);
    this.pool = createPool({ ...ACCOUNT, port: this.port, multipleStatements: true, charset: 'utf8mb4' });
  }

  protected async halt(): Promise<void> {
    await this.pool?.end();
    await this.program?.signal('SIGTERM');
  }
}
