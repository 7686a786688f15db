import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { QUICK_JVM } from '../quick-jvm.ts';
import { freePort } from '../service/free-port.ts';
import { Program } from '../service/program.ts';
import { findProgram } from '../service/servers.ts';
import { REALM, startKdc } from './kdc.ts';

const LAUNCHER = join(import.meta.dirname, '../../conformance/python.js');
export const PRINCIPAL = `hadoop/localhost@${REALM}`;

/** What a test needs to reach a running cluster. */
export interface HadoopAddress {
  /** The variables under which a process reaches it as `hdfs://lake`. */
  variables: Record<string, string>;
  /** The same, as Hadoop's settings. */
  settings: Record<string, string>;
  /** The HTTP ports of the two name nodes. */
  httpPorts: number[];
  metastoreUris: string;
  /** A door to the same metastore that asks for Kerberos, if the cluster has that. */
  kerberosUris: string;
  ordersPort: number;
}

/** Starts HDFS with two name nodes and a Hive metastore, on loopback. */
export async function startHadoop({ hasKerberos = false } = {}): Promise<{
  address: HadoopAddress;
  stop(): Promise<void>;
}> {
  const folder = mkdtempSync(join(tmpdir(), 'laketender-hadoop-'));
  const ports: number[] = [];
  while (ports.length < 7) ports.push(await freePort());
  const [ordersPort, plainPort, kerberosPort, ...nodePorts] = ports;
  const kerberos = hasKerberos ? await startKdc(folder) : undefined;
  const clientSide = clientSettings(nodePorts);
  writeSite(join(folder, 'client'), 'hdfs', clientSide);
  const serverSide = { ...clientSide, ...SERVER, ...(kerberos && secureSettings(folder)) };
  for (const name of ['core', 'hdfs']) writeSite(join(folder, 'server'), name, serverSide);
  writeSite(join(folder, 'server'), 'hive', METASTORE);

  const jars = execFileSync(process.execPath, [LAUNCHER, 'conformance.servers.class_path'], {
    encoding: 'utf8',
  }).trim();
  const java = ['-Xmx768m', ...QUICK_JVM, '-Djava.net.preferIPv4Stack=true'];
  const opens = ['java.lang', 'java.net', 'java.nio', 'sun.nio.ch'].map(
    (each) => `--add-opens=java.base/${each}=ALL-UNNAMED`,
  );
  const files = [`-Djava.security.krb5.conf=${folder}/krb5.conf`, `-Djava.io.tmpdir=${folder}`];
  const main = [
    join(import.meta.dirname, 'Hadoop.java'),
    ordersPort,
    plainPort,
    kerberos ? kerberosPort : 0,
  ].map(String);
  const program = new Program(
    findProgram('java'),
    [...java, ...opens, ...files, '-cp', `server:${jars}`, ...main],
    { cwd: folder },
  );
  const stop = async (): Promise<void> => {
    await Promise.all([program.dispose(), kerberos?.kdc.dispose()]);
    rmSync(folder, { recursive: true, force: true });
  };
  await program.prints(/Ready for orders/).catch((error) => stop().then(() => Promise.reject(error)));
  const address = {
    variables: { HADOOP_CONF_DIR: join(folder, 'client'), ...kerberos?.variables },
    settings: clientSide,
    httpPorts: nodePorts.slice(2),
    metastoreUris: `thrift://127.0.0.1:${plainPort}`,
    kerberosUris: `thrift://localhost:${kerberosPort}`,
    ordersPort,
  };
  return { address, stop };
}

/** An empty place in the cluster. */
export function newHdfsLocation(): string {
  return `hdfs://lake/${randomUUID()}/table`;
}

/** Makes the standby name node the active one. */
export async function failOver({ ordersPort }: HadoopAddress): Promise<void> {
  await fetch(`http://127.0.0.1:${ordersPort}/failover`, { method: 'POST' });
}

function clientSettings([rpc1, rpc2, http1, http2]: number[]): Record<string, string> {
  return {
    'dfs.nameservices': 'lake',
    'dfs.ha.namenodes.lake': 'nn1,nn2',
    'dfs.namenode.rpc-address.lake.nn1': `localhost:${rpc1}`,
    'dfs.namenode.rpc-address.lake.nn2': `localhost:${rpc2}`,
    'dfs.namenode.http-address.lake.nn1': `localhost:${http1}`,
    'dfs.namenode.http-address.lake.nn2': `localhost:${http2}`,
    'dfs.client.failover.proxy.provider.lake':
      'org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider',
    // An append to a file with fewer replicas than it should have looks for another data node.
    'dfs.replication': '1',
  };
}

const SERVER = {
  'dfs.ls.limit': 20,
  ...Object.fromEntries(
    [userInfo().username, 'hadoop', 'laketender'].flatMap((user) => [
      [`hadoop.proxyuser.${user}.hosts`, '*'],
      [`hadoop.proxyuser.${user}.users`, user === 'laketender' ? 'etl' : '*'],
    ]),
  ),
  'hadoop.security.group.mapping': 'org.apache.hadoop.security.NullGroupsMapping',
};

const METASTORE = {
  'javax.jdo.option.ConnectionURL': 'jdbc:derby:memory:metastore;create=true',
  'datanucleus.schema.autoCreateAll': true,
  'hive.metastore.schema.verification': false,
  'hive.metastore.warehouse.dir': 'hdfs://lake/warehouse',
};

function secureSettings(folder: string): Record<string, unknown> {
  const keytab = join(folder, 'servers.keytab');
  return {
    'hadoop.security.authentication': 'kerberos',
    'hadoop.http.authentication.type': 'kerberos',
    'hadoop.http.authentication.kerberos.principal': `HTTP/localhost@${REALM}`,
    'hadoop.http.authentication.kerberos.keytab': keytab,
    'hadoop.http.authentication.signature.secret.file': join(folder, 'krb5.conf'),
    'dfs.web.authentication.kerberos.principal': `HTTP/localhost@${REALM}`,
    'dfs.web.authentication.kerberos.keytab': keytab,
    'dfs.namenode.kerberos.principal': PRINCIPAL,
    'dfs.namenode.keytab.file': keytab,
    'dfs.datanode.kerberos.principal': PRINCIPAL,
    'dfs.datanode.keytab.file': keytab,
    'dfs.block.access.token.enable': true,
    'ignore.secure.ports.for.testing': true,
  };
}

function writeSite(folder: string, name: string, settings: Record<string, unknown>): void {
  const properties = Object.entries(settings).map(
    ([key, value]) => `<property><name>${key}</name><value>${value}</value></property>`,
  );
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, `${name}-site.xml`),
    `<configuration>\n${properties.join('\n')}\n</configuration>\n`,
  );
}
