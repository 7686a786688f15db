import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Program } from '../service/program.ts';
import { findProgram } from '../service/servers.ts';
import { jarsOf } from '../sources/java-server.ts';
import { FLINK_OF, type HudiRelease } from './bundle.ts';
import type { StreamingJob } from './takeover.ts';

const START_TIMEOUT_MS = 600_000;

/** The options that each kind of job has before Laketender's are added. */
const JOB_OPTIONS = {
  upsert: { 'table.type': 'MERGE_ON_READ' },
  changelog: { 'table.type': 'MERGE_ON_READ', 'changelog.enabled': 'true' },
  append: { 'table.type': 'COPY_ON_WRITE', 'write.operation': 'insert' },
  'non-blocking': {
    'table.type': 'MERGE_ON_READ',
    'index.type': 'BUCKET',
    'hoodie.bucket.index.num.buckets': '2',
    'hoodie.write.concurrency.mode': 'NON_BLOCKING_CONCURRENCY_CONTROL',
  },
};
export type JobKind = keyof typeof JOB_OPTIONS;

const JVM_OPTIONS = [
  '-Xmx2g',
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
  '-Xms512m',
  '-Duser.timezone=UTC',
  '-Djava.net.preferIPv4Stack=true',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
  '-Dorg.slf4j.simpleLogger.showDateTime=true',
  '-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS',
  ...['lang', 'net', 'io', 'nio', 'time', 'util', 'util.concurrent', 'util.concurrent.atomic'].map(
    (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
  ),
];

const CLUSTER_SETTINGS = [
  'parallelism.default=1',
  // So the job's first failure is its last, and none passes unseen.
  'restart-strategy.type=none',
  'execution.checkpointing.interval=2s',
  'execution.checkpointing.min-pause=2s',
  'execution.checkpointing.externalized-checkpoint-retention=RETAIN_ON_CANCELLATION',
  'rest.address=127.0.0.1',
  'rest.bind-address=127.0.0.1',
  'jobmanager.bind-host=127.0.0.1',
  'taskmanager.bind-host=127.0.0.1',
  'heartbeat.timeout=600000',
  'pekko.ask.timeout=300s',
];

export interface FlinkJobPlan {
  release: HudiRelease;
  bundle: string;
  kind: JobKind;
  table: string;
  /** The file of a `ChangeFeed`. */
  feed: string;
  /** For the job's classes, state and logs. */
  folder: string;
}

/** A real Flink job that writes a feed's changes to a Hudi table, in a JVM of its own. See FlinkJob.java. */
export class FlinkJob implements StreamingJob {
  private readonly classPath: string;
  private program: Program | undefined;
  private port = 0;
  private savepoint: string | undefined;
  private starts = 0;

  constructor(private readonly plan: FlinkJobPlan) {
    const flink = [
      'clients',
      'table-api-java-bridge',
      'table-planner_2.12',
      'table-runtime',
      'connector-files',
    ];
    const jars = jarsOf([
      ...flink.map((name) => `org.apache.flink:flink-${name}:${FLINK_OF[plan.release]}`),
      `org.apache.flink:flink-connector-base:${FLINK_OF[plan.release]}`,
      'org.apache.hadoop:hadoop-client-api:3.3.4',
      'org.apache.hadoop:hadoop-client-runtime:3.3.4',
      'org.slf4j:slf4j-simple:1.7.36',
      'ch.qos.reload4j:reload4j:1.2.22',
    ]);
    this.classPath = [plan.folder, `${jars}/*`, plan.bundle].join(delimiter);
    mkdirSync(plan.folder, { recursive: true });
    // Flink's class loaders do not see the classes of a program that is run from its source.
    const source = join(import.meta.dirname, 'FlinkJob.java');
    execFileSync(findProgram('javac'), ['-proc:none', '-cp', `${jars}/*`, '-d', plan.folder, source], {
      stdio: 'pipe',
    });
  }

  async start(pasted?: string): Promise<void> {
    const { kind, feed, folder } = this.plan;
    const state = this.savepoint ?? this.latestCheckpoint();
    this.savepoint = undefined;
    const settings = [
      ...CLUSTER_SETTINGS,
      `io.tmp.dirs=${folder}`,
      `state.checkpoints.dir=file://${folder}/checkpoints`,
      `state.savepoints.dir=file://${folder}/savepoints`,
      ...(state === undefined ? [] : [`execution.savepoint.path=${state}`]),
    ];
    const args = [feed, kind === 'append' ? 'append' : 'changes', this.definition(pasted)];
    const program = new Program(
      findProgram('java'),
      [...JVM_OPTIONS, `-Djava.io.tmpdir=${folder}`, '-cp', this.classPath, 'FlinkJob', ...args, ...settings],
      { cwd: folder },
    );
    this.program = program;
    const log = join(folder, `run-${++this.starts}.log`);
    void program.ended.then(() => existsSync(folder) && writeFileSync(log, program.output));
    const [, port] = await program.prints(/Ready for orders on port (\d+)\./, START_TIMEOUT_MS);
    this.port = Number(port);
  }

  get failure(): string | null {
    return /The job has failed\.[^]*/.exec(this.program?.output ?? '')?.[0] ?? null;
  }

  async stopWithSavepoint(): Promise<void> {
    this.savepoint = await this.order('stop');
    await this.kill();
  }

  async stallCheckpoint(): Promise<void> {
    await this.order('stall');
    await this.program!.prints(/The checkpoint has stalled/, START_TIMEOUT_MS);
  }

  async dieBeforeCommit(): Promise<void> {
    await this.order('halt');
    await this.program!.ended;
  }

  async read(): Promise<string[]> {
    return (await this.order('read')).split('\n').slice(0, -1).sort();
  }

  async kill(): Promise<void> {
    await this.program?.dispose();
  }

  private definition(pasted: string | undefined): string {
    const options = {
      connector: 'hudi',
      path: `file://${this.plan.table}`,
      'precombine.field': 'ts',
      'write.tasks': '1',
      'read.tasks': '1',
      // Hudi's timeline server cannot be kept to loopback.
      'hoodie.embed.timeline.server': 'false',
      ...JOB_OPTIONS[this.plan.kind],
    };
    // Flink refuses an option that is given twice with two values, so a pasted one takes the place of the job's.
    const lines = Object.entries(options)
      .filter(([key]) => !pasted?.includes(`'${key}'`))
      .map(([key, value]) => `'${key}' = '${value}'`);
    return `CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, region STRING, amount INT, ts BIGINT)
      PARTITIONED BY (region) WITH (${[...lines, ...(pasted ? [pasted] : [])].join(',\n')}\n)`;
  }

  private latestCheckpoint(): string | undefined {
    const folder = join(this.plan.folder, 'checkpoints');
    if (!existsSync(folder)) return undefined;
    return readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('/_metadata'))
      .map((name) => join(folder, name))
      .sort((a, b) => statSync(a).mtimeMs - statSync(b).mtimeMs)
      .at(-1);
  }

  private async order(what: string): Promise<string> {
    const answer = await fetch(`http://127.0.0.1:${this.port}/${what}`, { method: 'POST' });
    const text = await answer.text();
    if (!answer.ok) throw new Error(text);
    return text;
  }
}
