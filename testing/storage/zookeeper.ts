import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { QUICK_JVM } from '../quick-jvm.ts';
import { eventually, Program } from '../service/program.ts';
import { freePort } from '../service/free-port.ts';
import { findProgram } from '../service/servers.ts';

const DEBIAN_JAR = '/usr/share/java/zookeeper.jar';
/** Debian's jar does not name all that its TLS needs. */
const NETTY_JARS = ['buffer', 'codec', 'common', 'handler', 'resolver', 'transport'].map(
  (part) => `/usr/share/java/netty-${part}.jar`,
);
const CLASS_PATH = process.env.ZOOKEEPER_CLASSPATH ?? [DEBIAN_JAR, ...NETTY_JARS].join(':');

/** A ZooKeeper of its own, on loopback. It grants sessions of 1 to 60 s. */
export class ZooKeeper {
  port = 0;
  private folder = '';
  private program: Program | undefined;

  /**
   * Starts before the file's tests, and stops after them. `configure` returns further settings, and can put a
   * `jaas.conf` and a `krb5.conf` in the server's folder.
   */
  static forThisFile(configure: (folder: string) => Promise<string[]> = async () => []): ZooKeeper {
    const server = new ZooKeeper();
    beforeAll(() => server.install(configure).then(() => server.start()));
    afterAll(() => server.kill().then(() => rmSync(server.folder, { recursive: true, force: true })));
    return server;
  }

  get address(): string {
    return `127.0.0.1:${this.port}`;
  }

  /** After `kill`, it comes back with its nodes and sessions. */
  async start(): Promise<void> {
    const java = ['-Xmx96m', ...QUICK_JVM, '-cp', CLASS_PATH];
    if (existsSync(join(this.folder, 'jaas.conf')))
      java.push('-Djava.security.auth.login.config=jaas.conf', '-Djava.security.krb5.conf=krb5.conf');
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

  private async install(configure: (folder: string) => Promise<string[]>): Promise<void> {
    if (!process.env.ZOOKEEPER_CLASSPATH && !existsSync(DEBIAN_JAR)) {
      throw new Error(
        "This suite needs Debian's libzookeeper-java, or ZooKeeper's jars in ZOOKEEPER_CLASSPATH.",
      );
    }
    this.folder = mkdtempSync(join(tmpdir(), 'laketender-zookeeper-'));
    this.port = await freePort();
    const settings = [
      ...[`dataDir=${this.folder}`, 'clientPortAddress=127.0.0.1', `clientPort=${this.port}`],
      ...['admin.enableServer=false', 'tickTime=500', 'maxSessionTimeout=60000', 'maxClientCnxns=0'],
      ...(await configure(this.folder)),
    ];
    writeFileSync(join(this.folder, 'zoo.cfg'), settings.join('\n'));
  }
}
