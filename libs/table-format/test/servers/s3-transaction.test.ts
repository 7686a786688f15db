import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import { S3Store } from '@laketender/storage/s3/s3-store';
import { expect, it } from 'vitest';
import {
  compact,
  latestBaseFiles,
  listedBaseFiles,
  metadataOf,
} from '../../../../testing/stand-in-service.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { holdingUp, startRelay, takesEffect } from '../../../../testing/storage/relay.ts';
import { openTable } from '../../src/table/hudi-table.ts';

const [FIRST, SECOND] = ['1-0-0', '22-0-0'];
// Each point takes seconds, so only DELAY_EVERY=1 tries them all.
const STRIDE = Number(process.env.DELAY_EVERY ?? 7);
const minio = Minio.forThisFile();

function compactVia(port, location, options) {
  const store = new S3Store(BUCKET, { client: minio.clientSettings(port), deleteSeconds: 3 });
  return compact(location, {
    lock: { provider: 'storage' },
    storage: new ObjectStorage(store, keyOf(location)),
    ...options,
  });
}

/** Without the lease, which each holder rewrites. */
async function filesOf(location) {
  const files = await minio.filesOf(location);
  delete files['.hoodie/.locks/table_lock.json'];
  return files;
}

async function expectCompactedOnce(location, point) {
  const [{ timeline }, metadata] = [await openTable(location), await metadataOf(location)];
  const commits = timeline.completedWrites.filter(({ action }) => action === 'commit');
  expect(commits, point).toHaveLength(1);
  expect([...timeline.pendingWrites, ...metadata.timeline.pendingWrites], point).toEqual([]);

  const files = Object.keys(await filesOf(location));
  const committed = Object.values((await timeline.commitMetadata(commits[0])).partitionToWriteStats).flat();
  const listed = (await listedBaseFiles(location)).map((line) => line.split(' ')[0]);
  expect(
    files.filter((file) => file.endsWith('.parquet')),
    point,
  ).toEqual(listed);
  expect((await latestBaseFiles(location)).sort(), point).toEqual(
    expect.arrayContaining(committed.map(({ path }) => path.split('/').at(-1))),
  );
  expect(
    files.filter((file) => file.includes(`${commits[0].time}.parquet`)),
    point,
  ).toEqual(committed.map(({ path }) => path).sort());
  expect(
    files.filter((file) => /\.temp|\.heartbeat|\.laketender/.test(file)),
    point,
  ).toEqual([]);
}

// The request is held in the network, after each check that its sender could make.
async function survivesDelay(point) {
  const location = await minio.copyOf('v9_mor_backlog');
  let count = 0;
  const frozen = holdingUp((call) => takesEffect(call) && count++ === point);
  const { port } = await startRelay(minio.port, frozen.decide);
  const run = compactVia(port, location, { token: FIRST, timing: { beatMs: 1e9 } });
  const call = await Promise.race([frozen.arrived, run.then(() => null)]);
  if (!call) return false;
  const description = `${call.method} ${call.url.split('?')[0]}`;

  await compactVia(minio.port, location, { token: SECOND, timing: { ownExpiryMs: 0 } });
  await expectCompactedOnce(location, description);

  const finished = await filesOf(location);
  frozen.release();
  await Promise.allSettled([run]);
  expect(await filesOf(location), description).toEqual(finished);
  return true;
}

it('a compaction is finished by the next run whichever change is delayed, and that change never lands', async () => {
  const delayed = [];
  // Several at once, since a takeover spends its time waiting for a delete to expire.
  while (!delayed.includes(false)) {
    const points = [0, 1, 2, 3].map((step) => (delayed.length + step) * STRIDE);
    delayed.push(...(await Promise.all(points.map(survivesDelay))));
  }
  expect(delayed.indexOf(false) * STRIDE).toBeGreaterThan(12);
}, 900_000);

it('two runs at once commit once', async () => {
  const location = await minio.copyOf('v8_mor_backlog');

  await Promise.all([FIRST, SECOND].map((token) => compactVia(minio.port, location, { token })));

  await expectCompactedOnce(location);
});

it('a run commits once though the answer to each change is lost the first time', async () => {
  const location = await minio.copyOf('v6_mor_backlog');
  const seen = new Set();
  const { port } = await startRelay(minio.port, (call) =>
    takesEffect(call) && seen.size < seen.add(call.url).size ? 'lose-answer' : 'pass',
  );

  await compactVia(port, location, { token: FIRST });

  expect(seen.size).toBeGreaterThan(12);
  await expectCompactedOnce(location);
});
