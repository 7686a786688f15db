import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { childOf } from '../../testing/service/children.ts';
import { Deployment } from '../../testing/service/deployment.ts';
import { eventually } from '../../testing/service/program.ts';
import { Ingesting } from '../../testing/sources/ingesting.ts';
import { Kafka } from '../../testing/sources/kafka.ts';
import { cpuSeconds, peakResidentMib } from '../fleet/usage.ts';
import { printFigure, printHeading } from '../jobs/figures.ts';
import { COLUMN_TYPES, orderAt } from './orders.ts';

const [KEYS, UPSERTS] = [1_000_000, 2_000_000];
const [SPARK_BATCH, SENT_AT_ONCE] = [500_000, 20_000];

const kafka = new Kafka();
beforeAll(() => kafka.start());
afterAll(() => kafka.stop());
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: '30' });

it('times upserts from Kafka into a merge-on-read table', async () => {
  const files = join(service.root, 'records');
  mkdirSync(files);
  await kafka.create('orders', 4);
  const produce = async (from: number, to: number): Promise<void> => {
    for (let first = from; first < to; first += SENT_AT_ONCE) {
      const lines = Array.from({ length: SENT_AT_ONCE }, (_, i) => orderAt(first + i, KEYS));
      appendFileSync(
        join(files, `${first < KEYS ? 0 : Math.floor(first / SPARK_BATCH)}.jsonl`),
        `${lines.join('\n')}\n`,
      );
      await kafka.send(
        'orders',
        lines.map((value, i) => ({ queue: i % 4, value })),
      );
    }
  };
  const source = { kind: 'kafka', brokers: [kafka.address], topic: 'orders' };
  const target = { key: 'id', ordering: 'ts', partitionBy: 'region', columns: COLUMN_TYPES };
  const orders = await Ingesting.start(service, 'orders', source, target, {
    commitSeconds: 30,
    paused: true,
  });
  // Neither side compacts.
  await service.api.expecting(200, 'PATCH', `/tables/${orders.created.table.id}`, { paused: true });
  const catchUp = async (from: number, records: number) => {
    await produce(from, records);
    const started = performance.now();
    await orders.change({ paused: false });
    await eventually(
      async () => expect(await orders.state()).toMatchObject({ records, deadLetters: 0, lastError: null }),
      900_000,
    );
    const [seconds, pid] = [
      (performance.now() - started) / 1000,
      childOf(service.worker, 'laketender ingestion'),
    ];
    const taken = {
      seconds,
      cpu: cpuSeconds(pid),
      mib: peakResidentMib(pid),
      workerMib: peakResidentMib(service.worker.pid),
    };
    await orders.pause();
    return taken;
  };
  const [load, ours] = [await catchUp(0, KEYS), await catchUp(KEYS, KEYS + UPSERTS)];

  printHeading(`${UPSERTS.toLocaleString('en')} upserts to ${KEYS.toLocaleString('en')} keys`);
  printFigure('Laketender, loading the keys', KEYS / load.seconds, 'a second');
  printFigure('Laketender, upserts', UPSERTS / ours.seconds, 'a second', { atLeast: 20_000 });
  printFigure('CPU time of the upserts', ours.cpu, 's');
  printFigure("Peak memory of the ingestion's process", Math.max(load.mib, ours.mib), 'MiB');
  printFigure('With its worker', Math.max(load.mib, ours.mib) + ours.workerMib, 'MiB', { below: 1024 });
  if (process.env.ONLY_OURS) return;

  const command = ['conformance/python.js', 'bench.ingestion.spark', files, orders.path];
  const spark = JSON.parse(
    execFileSync(process.execPath, command, { encoding: 'utf8' }).trim().split('\n').at(-1)!,
  );
  printFigure('Spark, loading the keys', KEYS / spark.loadSeconds, 'a second');
  printFigure('Spark, upserts', UPSERTS / spark.seconds, 'a second');
  printFigure('CPU time of the upserts', spark.cpu, 's');
  printFigure('Peak memory of the JVM', spark.mib, 'MiB');
  expect(spark.ourRows).toEqual(spark.rows);
  console.log(`  Hudi reads the same from both tables: ${spark.rows}`);
});
