import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { freePort } from './free-port.ts';
import { Program } from './program.ts';

const DEBIAN_POSTGRES = '/usr/lib/postgresql';
const NOBODY = 65534;

/** A PostgreSQL and a Redis of their own, on loopback. */
export class Servers {
  private constructor(
    private readonly folder: string,
    private readonly ports: { postgres: number; redis: number },
    private postgres: Program,
    private redis: Program,
  ) {}

  static async start(): Promise<Servers> {
    const folder = mkdtempSync(join(tmpdir(), 'laketender-servers-'));
    const ports = { postgres: await freePort(), redis: await freePort() };
    return new Servers(
      folder,
      ports,
      await startPostgres(folder, ports.postgres),
      await startRedis(ports.redis),
    );
  }

  get env(): { DATABASE_URL: string; REDIS_URL: string } {
    return {
      DATABASE_URL: `postgresql://postgres@127.0.0.1:${this.ports.postgres}/postgres`,
      REDIS_URL: `redis://127.0.0.1:${this.ports.redis}`,
    };
  }

  async stopPostgres(): Promise<void> {
    await this.postgres.signal('SIGINT');
  }

  /** Its backends leave the process group, and end when they find the postmaster gone. */
  async killPostgres(): Promise<void> {
    await this.postgres.signalGroup('SIGKILL');
  }

  async restartPostgres(): Promise<void> {
    this.postgres = await startPostgres(this.folder, this.ports.postgres);
  }

  async killRedis(): Promise<void> {
    await this.redis.signal('SIGKILL');
  }

  /** It comes back empty. */
  async restartRedis(): Promise<void> {
    this.redis = await startRedis(this.ports.redis);
  }

  /** Runs `work` while the server keeps its connections open and answers nothing. */
  async whileFrozen<T>(server: 'postgres' | 'redis', work: () => Promise<T>): Promise<T> {
    const { pid } = this[server];
    process.kill(pid, 'SIGSTOP');
    // Each of PostgreSQL's backends leads a process group of its own.
    const { stdout } = spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' });
    const children = stdout.split('\n').filter(Boolean);
    for (const child of children) process.kill(Number(child), 'SIGSTOP');
    try {
      return await work();
    } finally {
      for (const frozen of [...children, pid]) process.kill(Number(frozen), 'SIGCONT');
    }
  }

  async stop(): Promise<void> {
    await Promise.all([this.postgres.signal('SIGQUIT'), this.redis.dispose()]);
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export function findProgram(name: string, alsoIn: string[] = []): string {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...alsoIn];
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (!found) throw new Error(`This suite needs ${name} on the PATH.`);
  return found;
}

export function postgresProgram(name: string): string {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : [];
  return findProgram(
    name,
    versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin')),
  );
}

/** With an `owner`, it asks for that user's password and has a database of that name, as PostgreSQL's image does. */
export async function startPostgres(
  folder: string,
  port: number,
  owner?: { name: string; password: string },
  moreSettings: string[] = [],
  programOf = postgresProgram,
): Promise<Program> {
  // PostgreSQL will not run as root.
  const asRoot = process.getuid?.() === 0;
  if (asRoot) chownSync(folder, NOBODY, NOBODY);
  const options = { cwd: folder, ...(asRoot && { uid: NOBODY, gid: NOBODY }) };

  if (owner) writeFileSync(join(folder, 'password'), owner.password);
  const access = owner ? ['-A', 'scram-sha-256', '--pwfile', 'password'] : ['-A', 'trust'];
  const creation = [
    ...access,
    '-U',
    owner?.name ?? 'postgres',
    '-E',
    'UTF8',
    '--no-locale',
    '--no-sync',
    '-D',
    'data',
  ];
  const isNew = !existsSync(join(folder, 'data'));
  if (isNew) execFileSync(programOf('initdb'), creation, options);
  // A zone far from UTC shows up any time that is stored without one.
  const settings = ['listen_addresses=127.0.0.1', 'unix_socket_directories=', 'timezone=Pacific/Auckland'];
  const args = [
    '-D',
    'data',
    '-p',
    String(port),
    ...[...settings, ...moreSettings].flatMap((setting) => ['-c', setting]),
  ];
  const postgres = new Program(programOf('postgres'), args, options);
  await postgres.prints(/ready to accept connections/);
  if (owner && isNew) {
    const env = { PGHOST: '127.0.0.1', PGPORT: String(port), PGUSER: owner.name, PGPASSWORD: owner.password };
    execFileSync(programOf('createdb'), [owner.name], { env });
  }
  return postgres;
}

async function startRedis(port: number): Promise<Program> {
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', ''];
  const redis = new Program(findProgram('redis-server'), args, { cwd: tmpdir() });
  await redis.prints(/Ready to accept connections/);
  return redis;
}
