import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Program } from './program.ts';
import { freePort } from './free-port.ts';
import { findProgram } from './servers.ts';

export const REDIS_PASSWORD = 'redis-hush';
export const SENTINEL_PASSWORD = 'sentinel-hush';
export const MASTER_NAME = 'Queues';

export interface RedisNode {
  port: number;
  program: Program;
}

/** Redis processes on loopback that ask for a password, and speak only TLS under a CA of their own. */
export class RedisServers {
  private readonly folder = mkdtempSync(join(tmpdir(), 'laketender-redis-'));
  private readonly programs: Program[] = [];
  readonly caFile = join(this.folder, 'ca.pem');

  constructor() {
    const create = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2';
    const openssl = (args: string) =>
      execFileSync('openssl', `${create} ${args}`.split(' '), { cwd: this.folder, stdio: 'pipe' });
    openssl('-subj /CN=ca -keyout ca.key -out ca.pem');
    openssl(
      '-subj /CN=redis -keyout redis.key -out redis.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1',
    );
  }

  single(...settings: string[]): Promise<RedisNode> {
    return this.start([`requirepass ${REDIS_PASSWORD}`, `masterauth ${REDIS_PASSWORD}`, ...settings]);
  }

  /** Three masters. */
  async cluster(): Promise<RedisNode[]> {
    const nodes: RedisNode[] = [];
    while (nodes.length < 3) {
      const bus = [`cluster-port ${await freePort()}`, `cluster-config-file nodes-${nodes.length}.conf`];
      nodes.push(await this.single('cluster-enabled yes', 'tls-cluster yes', ...bus));
    }
    const addresses = nodes.map(({ port }) => `127.0.0.1:${port}`);
    this.cli(nodes[0]!, '--cluster', 'create', ...addresses, '--cluster-yes');
    return nodes;
  }

  sentinelOf(master: RedisNode): Promise<RedisNode> {
    const settings = [
      `requirepass ${SENTINEL_PASSWORD}`,
      `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${master.port} 1`,
      `sentinel auth-pass ${MASTER_NAME} ${REDIS_PASSWORD}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} 5000`,
      `sentinel failover-timeout ${MASTER_NAME} 10000`,
    ];
    return this.start(settings, '--sentinel');
  }

  cli({ port }: RedisNode, ...args: string[]): string {
    const connection = ['-h', '127.0.0.1', '-p', String(port), '--tls', '--cacert', this.caFile];
    const env = { REDISCLI_AUTH: REDIS_PASSWORD };
    return execFileSync(findProgram('redis-cli'), [...connection, ...args], { env, encoding: 'utf8' });
  }

  async stop(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.dispose()));
    rmSync(this.folder, { recursive: true, force: true });
  }

  private async start(settings: string[], ...flags: string[]): Promise<RedisNode> {
    const port = await freePort();
    const tls = ['tls-cert-file redis.pem', 'tls-key-file redis.key', 'tls-ca-cert-file ca.pem'];
    const listening = ['bind 127.0.0.1', 'port 0', `tls-port ${port}`, 'tls-auth-clients no'];
    const file = join(this.folder, `${port}.conf`);
    writeFileSync(file, [...listening, ...tls, 'tls-replication yes', ...settings].join('\n'));
    const program = new Program(findProgram('redis-server'), [file, ...flags], { cwd: this.folder });
    this.programs.push(program);
    await program.prints(/Ready to accept connections|\+monitor/);
    return { port, program };
  }
}
