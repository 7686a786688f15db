import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { createPool, type Pool } from 'mysql2/promise';
import pg from 'pg';
import { Program } from '../service/program.ts';
import { freePort } from '../service/free-port.ts';
import { findProgram, startPostgres } from '../service/servers.ts';
import { fromCondaForge } from './database-programs.ts';

const ACCOUNT = { host: '127.0.0.1', user: 'shop', password: 'shop-secret', database: 'shop' };
const READER = { user: 'lake', password: 'lake-secret' };

/** A database server of its own, on loopback, with its change log on. */
export abstract class SourceDatabase {
  abstract readonly kind: string;
  /** For the names of tests and of tables. */
  abstract readonly label: string;
  readonly folder = mkdtempSync(join(tmpdir(), 'laketender-source-'));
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
  readonly label: string;
  private pool: pg.Pool | undefined;

  /** Without a version, it is the one that the system has. */
  constructor(readonly version?: 18) {
    super();
    this.label = `postgres${version ?? ''}`;
  }

  async sql(text: string): Promise<Record<string, unknown>[]> {
    return [await this.pool!.query(text)].flat().at(-1)!.rows;
  }

  session(): Promise<pg.PoolClient> {
    return this.pool!.connect();
  }

  protected async launch(): Promise<void> {
    const owner = { name: ACCOUNT.user, password: ACCOUNT.password };
    const prefix = this.version && (await fromCondaForge('postgresql', String(this.version)));
    const programOf = prefix ? (name: string) => join(prefix, 'bin', name) : undefined;
    const settings = ['wal_level=logical', 'fsync=off'];
    this.program = await startPostgres(this.folder, this.port, owner, settings, programOf);
    // A connection that is closing hears of the server's end.
    this.pool = new pg.Pool({ ...ACCOUNT, port: this.port }).on('error', () => undefined);
  }

  protected async halt(): Promise<void> {
    await this.pool?.end();
    await this.program?.signal('SIGINT');
  }
}

/** It is written to as `shop`, and ingested as a user with no more than the documented rights. */
abstract class MySqlFamily extends SourceDatabase {
  readonly kind = 'mysql';
  private pool: Pool | undefined;

  override get connection() {
    return { ...super.connection, ...READER };
  }

  async sql(text: string): Promise<Record<string, unknown>[]> {
    return (await this.pool!.query(text))[0] as Record<string, unknown>[];
  }

  protected get common(): string[] {
    return ['--no-defaults', `--datadir=${this.folder}/data`, `--user=${userInfo().username}`];
  }

  protected async serve(program: string, flags: string[]): Promise<void> {
    const account = ({ user, password }: typeof READER, rights: string) =>
      `CREATE USER IF NOT EXISTS ${user}@'127.0.0.1' IDENTIFIED BY '${password}';\nGRANT ${rights} ON *.* TO ${user}@'127.0.0.1';\n`;
    writeFileSync(
      join(this.folder, 'init.sql'),
      `CREATE DATABASE IF NOT EXISTS ${ACCOUNT.database} CHARACTER SET utf8mb4;\n${account(ACCOUNT, 'ALL')}` +
        account(READER, 'SELECT, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT'),
    );
    this.program = new Program(program, [
      ...this.common,
      '--bind-address=127.0.0.1',
      `--port=${this.port}`,
      `--socket=${this.folder}/socket`,
      '--skip-name-resolve',
      // A zone far from UTC shows up any time that is read without one.
      '--default-time-zone=+12:00',
      '--innodb-flush-log-at-trx-commit=0',
      '--sync-binlog=0',
      `--init-file=${this.folder}/init.sql`,
      ...flags,
    ]);
    await this.program.prints(/ready for connections/);
    const options = {
      multipleStatements: true,
      charset: 'utf8mb4',
      allowPublicKeyRetrieval: true,
      jsonStrings: true,
    };
    this.pool = createPool({ ...ACCOUNT, port: this.port, connectionLimit: 1, ...options });
  }

  protected async halt(): Promise<void> {
    await this.pool?.end();
    await this.program?.signal('SIGTERM');
  }
}

export class MariaDb extends MySqlFamily {
  readonly label = 'mariadb';

  protected launch(): Promise<void> {
    const small = '--innodb-log-file-size=16M';
    if (!this.program) {
      const flags = [...this.common, small, '--skip-test-db', '--skip-name-resolve'];
      execFileSync(findProgram('mariadb-install-db'), flags, { stdio: 'pipe' });
    }
    const log = ['--server-id=1', '--log-bin=bin', '--binlog-format=ROW', '--binlog-row-metadata=FULL'];
    return this.serve(findProgram('mariadbd', ['/usr/sbin']), [small, ...log]);
  }
}

/** MySQL 8.4, whose accounts, certificates and log are as it installs them. It has a keyring, so it can encrypt. */
export class MySql extends MySqlFamily {
  readonly label = 'mysql';

  protected async launch(): Promise<void> {
    const prefix = await fromCondaForge('mysql-server', '8.4');
    const program = join(prefix, 'bin/mysqld');
    const small = ['--innodb-redo-log-capacity=16M', '--innodb-doublewrite=OFF', '--performance-schema=OFF'];
    const keyring = {
      'bin/mysqld.my': { read_local_manifest: true },
      'lib/plugin/component_keyring_file.cnf': { read_local_config: true },
    };
    if (!this.program) {
      for (const [name, content] of Object.entries(keyring))
        if (!existsSync(join(prefix, name))) writeFileSync(join(prefix, name), JSON.stringify(content));
      execFileSync(program, [...this.common, ...small, '--initialize-insecure'], { stdio: 'pipe' });
      writeFileSync(
        join(this.folder, 'data/mysqld.my'),
        JSON.stringify({ components: 'file://component_keyring_file' }),
      );
      writeFileSync(
        join(this.folder, 'data/component_keyring_file.cnf'),
        JSON.stringify({ path: join(this.folder, 'keyring'), read_only: false }),
      );
    }
    await this.serve(program, [...small, '--mysqlx=OFF']);
  }
}
