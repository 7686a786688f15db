import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { eventually, Program } from '../service/program.ts';
import { freePort } from '../service/free-port.ts';
import { findProgram } from '../service/servers.ts';

const CLASS_PATH = process.env.ZOOKEEPER_CLASSPATH ?? '/usr/share/java/zookeeper.jar';

/** A ZooKeeper of its own, on loopback. It grants sessions of 1 to 60 s. */
export class ZooKeeper {
  port = 0;
  private folder = '';
  private program: Program | undefined;

  /** Starts before the file's tests, and stops after them. */
  static forThisFile(): ZooKeeper {
    const server = new ZooKeeper();
    beforeAll(() => server.install().then(() => server.start()));
    afterAll(() => server.kill().then(() => rmSync(server.folder, { recursive: true, force: true })));
    return server;
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  /** After `kill`, it comes back with its nodes and sessions. */
  async start(): Promise<void> {
    const java = ['-Xmx96m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', CLASS_PATH];
    const main = ['org.apache.zookeeper.server.ZooKeeperServerMain', 'zoo.cfg'];
    this.program = new Program(findProgram('java'), [...java, ...main], { cwd: this.folder });
    await eventually(async () => {
      const socket = connect(this.port, '127.0.0.1');
      await once(socket, 'connect');
      socket.destroy();
    });
  }

  async kill(): Promise<void> {
    await this.program?.dispose();
  }

  private async install(): Promise<void> {
    if (!process.env.ZOOKEEPER_CLASSPATH && !existsSync(CLASS_PATH)) {
      throw new Error(
        "This suite needs Debian's libzookeeper-java, or ZooKeeper's jars in ZOOKEEPER_CLASSPATH.",
      );
    }
    this.folder = mkdtempSync(join(tmpdir(), 'laketender-zookeeper-'));
    this.port = await freePort();
    const settings = [
      ...[`dataDir=${this.folder}`, 'clientPortAddress=127.0.0.1', `clientPort=${this.port}`],
      ...['admin.enableServer=false', 'tickTime=500', 'maxSessionTimeout=60000', 'maxClientCnxns=0'],
    ];
    writeFileSync(join(this.folder, 'zoo.cfg'), settings.join('\n'));
  }
}
