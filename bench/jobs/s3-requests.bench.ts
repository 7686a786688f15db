import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Client } from '../../testing/service/client.ts';
import { Program } from '../../testing/service/program.ts';
import { Servers } from '../../testing/service/servers.ts';
import { BUCKET, Minio } from '../../testing/storage/minio.ts';
import { startRelay, type Call } from '../../testing/storage/relay.ts';
import { caseOf, copyOfTable, scratchFolder } from '../../testing/tables.ts';
import { printHeading } from './figures.ts';
import { Observations } from './observations.ts';

const TABLE = 'v9_mor_backlog';
const KINDS = ['LIST', 'HEAD', 'GET', 'PUT', 'POST', 'DELETE'];
const minio = Minio.forThisFile();
let servers: Servers;
beforeAll(async () => void (servers = await Servers.start()));
afterAll(() => servers.stop());

it('counts the S3 requests of observations and of a compaction', async () => {
  const { port, calls } = await startRelay(minio.port);
  const api = programOn(port, 'api', '--port', '0', '--data-dir', scratchFolder());
  await programOn(port, 'worker').prints(/Taking jobs/);
  const client = await Client.of(api);
  const observations = await Observations.in(servers.env.DATABASE_URL);
  const { path, commit } = await tableBeforeItsLastCommit();

  const table = await client.register({ path, lock: { provider: 'storage' } });
  const firstAt = await observations.first(table);
  const first = calls.splice(0);
  await observations.after(table.id, firstAt);
  const unchanged = calls.splice(0);
  await observations.finding(table.id, await commit());
  const changed = calls.splice(0);
  const { receipt } = await client.run(table, { service: 'compaction' });
  const asJob = calls.splice(0);
  expect(receipt).toMatchObject({ verified: true, rows: caseOf(TABLE).rows });

  const { partitions, instants } = table.observation;
  printHeading(`S3 requests for a table of ${partitions} partitions and ${instants + 1} instants`);
  printRow('', [...KINDS, 'all']);
  printCalls('Registering it', first);
  printCalls('With no change', unchanged);
  printCalls('After one commit', changed);
  printCalls(
    `Compacting ${receipt?.before.files} files into ${receipt?.after.files}`,
    await compactionAlone(),
  );
  printCalls('The same as an observed job', asJob);
});

async function compactionAlone(): Promise<Call[]> {
  const { port, calls } = await startRelay(minio.port);
  const path = await minio.upload(copyOfTable(TABLE));
  const command = programOn(port, 'compact', path, '--lock', 'storage');
  expect(await command.ended, command.output).toBe(0);
  return calls;
}

/** A program that reaches the store through the relay on this port. */
function programOn(relayPort: number, ...args: string[]): Program {
  const program = Program.laketender(args, {
    ...servers.env,
    AWS_ENDPOINT_URL: minio.clientSettings(relayPort).endpoint,
    LAKETENDER_TABLE_ROOTS: `s3://${BUCKET}`,
    LAKETENDER_OBSERVE_SECONDS: '4',
    LAKETENDER_CHECKUP_MINUTES: '0',
  });
  onTestFinished(() => program.dispose());
  return program;
}

/** `commit` puts that commit's instant on the timeline, and gives its time. */
async function tableBeforeItsLastCommit(): Promise<{ path: string; commit: () => Promise<string> }> {
  const folder = copyOfTable(TABLE);
  const { timeline } = await openTable(folder);
  const last = timeline.completedWrites.at(-1);
  if (!last) throw new Error(`${TABLE} has no commit.`);
  const files = (['requested', 'inflight', 'completed'] as const)
    .map((state) => timeline.pathOf(last, state))
    .map((name) => ({ name, bytes: readFileSync(join(folder, name)) }));
  for (const { name } of files) rmSync(join(folder, name));
  const path = await minio.upload(folder);
  const commit = async (): Promise<string> => {
    for (const { name, bytes } of files) await minio.put(`${path}/${name}`, bytes);
    return last.time;
  };
  return { path, commit };
}

function printCalls(name: string, calls: Call[]): void {
  const kinds = calls.map(({ method, url }) => (url.includes('list-type=') ? 'LIST' : method));
  printRow(name, [...KINDS.map((kind) => kinds.filter((each) => each === kind).length), calls.length]);
}

function printRow(name: string, cells: (string | number)[]): void {
  console.log(`  ${name.padEnd(30)}${cells.map((cell) => String(cell).padStart(8)).join('')}`);
}
