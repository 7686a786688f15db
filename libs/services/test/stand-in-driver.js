// Takes the place of spark-submit, for faults that a real Hudi cannot be made to have. Its "work" is to copy what
// the native engine made of a twin of the table. conformance/services/spark.py has the real Spark.
import { spawn } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:net';
import { basename, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { parquetMetadata } from 'hyparquet';

const { fault, twin = '../native', described, log } = JSON.parse(process.env.STAND_IN);
const record = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
let table, instant;

const filesOfTwin = () =>
  readdirSync(resolve(table, twin), { recursive: true }).filter((path) => basename(path).includes(instant));
const copy = (path) => cpSync(resolve(table, twin, path), join(table, path), { recursive: true });

function rewrite(values) {
  instant = values.instant;
  filesOfTwin()
    .filter((path) => /^\.hoodie\/(timeline\/)?\d+\..*inflight$/.test(path))
    .forEach(copy);
  const stats = filesOfTwin()
    .filter((path) => path.endsWith('.parquet'))
    .map(writeBaseFile);
  if (fault === 'drops an index')
    appendFileSync(join(table, '.hoodie/hoodie.properties'), '\nhoodie.table.metadata.partitions=\n');
  if (fault === 'is taken over') rmSync(join(table, '.hoodie/.temp', instant), { recursive: true });
  if (fault === 'throws')
    throw new Error('An error occurred.\n: Outer\nCaused by: java.io.IOException: disk on fire');
  if (fault === 'dies') process.exit(7);
  if (fault === 'hangs') return new Promise(() => console.error('still at it'));
  return fault === 'skips a file group' ? stats.slice(1) : stats;
}

function writeBaseFile(path) {
  copy(path);
  const folder = join(table, dirname(path));
  if (fault === 'ignores the logs') {
    const old = readdirSync(folder).filter(
      (name) => name.startsWith(basename(path).split('_')[0]) && !name.includes(instant),
    );
    if (old.length > 0) writeFileSync(join(table, path), readFileSync(join(folder, old.sort().at(-1))));
  }
  const rows = Number(parquetMetadata(new Uint8Array(readFileSync(join(table, path))).buffer).num_rows);
  return {
    partitionPath: dirname(path).replace(/^\.$/, ''),
    path,
    numWrites: rows + (fault === 'miscounts' ? 1 : 0),
  };
}

const STEPS = {
  describe: () => ({
    ...{ applicationId: 'app-1', master: 'local', version: '3.5' },
    ...{ tableVersion: 9, missingClasses: [], ambientKeys: [], ...described },
  }),
  open: ({ path }) => void (table = path.replace('file://', '')),
  compact: rewrite,
  cluster: rewrite,
  commit() {
    record({ isLocked: existsSync(join(table, '.hoodie/lock')) });
    if (fault === 'commits nothing') return;
    const isLeftOut = (path) => fault === 'misses the metadata table' && path.includes('/metadata/');
    filesOfTwin()
      .filter((path) => path.startsWith('.hoodie') && !isLeftOut(path))
      .forEach(copy);
  },
  stop: () => process.exit(0),
};

const jvm = spawn('sleep', ['600'], { stdio: 'inherit' });
record({ commandLine: process.argv.slice(2), jvm: jvm.pid, token: process.env.LAKETENDER_ADMIN_TOKEN });
const socket = connect(process.argv.at(-1));
for await (const line of createInterface({ input: socket })) {
  const request = JSON.parse(line);
  record(request);
  if (request.conf) console.error(`settings ${JSON.stringify(request.conf)}`);
  if (request.conf || request.step === 'beat') continue;
  try {
    socket.write(`${JSON.stringify({ result: (await STEPS[request.step]?.(request.arguments)) ?? null })}\n`);
  } catch (error) {
    socket.write(`${JSON.stringify({ error: error.message })}\n`);
  }
}
