import { join } from 'node:path';
import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import { openStorage } from '@laketender/storage/open-storage';
import { S3Store } from '@laketender/storage/s3/s3-store';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { afterEach, expect, it, vi } from 'vitest';
import { report, sampleOf, SEED } from '../../../../testing/proof/form.ts';
import { Random } from '../../../../testing/proof/random.ts';
import { compactTable, rollBackTable } from '../../../../testing/services.ts';
import { BUCKET, keyOf, Minio } from '../../../../testing/storage/minio.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { scratchFolder } from '../../../../testing/tables.ts';
import { Rehearsal } from '../proof/rehearsal.ts';
import { oneVersionEach, OPTIONS } from '../proof/scenarios.ts';
import { put, timelineOf } from '../undone-tables.ts';

const minio = Minio.forThisFile();
const LEASE = '.hoodie/.locks/table_lock.json';
const LOCKED = { lock: { provider: 'storage' }, timezone: 'UTC' };
const FAULT_RATE = 0.04;
const TIME_OUT_MS = 1500;

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** Loses the first answer to each conditional write, and deals `fates` at random to the other calls. */
function badWeather(random, fates, counts) {
  const seen = new Set();
  return ({ method, url, headers }) => {
    const isConditional = method !== 'GET' && (headers['if-none-match'] ?? headers['if-match']) !== undefined;
    const isFirst = isConditional && seen.size < seen.add(headers['x-amz-meta-laketender-write'] ?? url).size;
    const fate = isFirst ? 'lose-answer' : random.chance(FAULT_RATE) ? random.pick(fates) : 'pass';
    const name = isFirst ? 'conditional, answer lost' : fate;
    counts[name] = (counts[name] ?? 0) + 1;
    return fate;
  };
}

async function download(location) {
  const [storage, folder] = [openStorage(location), join(scratchFolder(), 'table')];
  for (const file of Object.keys(await minio.filesOf(location))) {
    if (file !== LEASE) put(folder, file, await storage.read(file));
  }
  return folder;
}

it.each(sampleOf(oneVersionEach(SEED), 1, 'S3'))(
  '$name is done once through throttling, time-outs and lost answers',
  async (scenario) => {
    const rehearsal = await Rehearsal.of(scenario);
    const location = await minio.upload(rehearsal.copy());
    const [random, counts] = [new Random(`${SEED} ${scenario.name}`), {}];
    const faults = [503, 'lose-answer', 'cut-body', 'stall', 'stall-answer'];
    const relay = await startRelay(minio.port, badWeather(random, faults, counts));
    const client = { ...minio.clientSettings(relay.port), requestHandler: { socketTimeout: TIME_OUT_MS } };
    const storage = new ObjectStorage(new S3Store(BUCKET, { client }), keyOf(location));

    // An upload dates each heartbeat anew.
    const timing = { ...OPTIONS.timing, hudiExpiryMs: 0 };
    const { status } = await rehearsal.run(location, { ...LOCKED, storage, timing });

    report(scenario.name, counts);
    expect(status).toBe('done');
    expect(counts['conditional, answer lost']).toBeGreaterThan(2);
    await rehearsal.expectFinished(await download(location));
  },
  600_000,
);

function setOurClockAhead(minutes) {
  const { now } = Date;
  vi.spyOn(Date, 'now').mockImplementation(() => now() + minutes * 60_000);
}

it("with our clock 10 minutes ahead of the store's, a writer's lease is still honoured", async () => {
  const location = await minio.copyOf('v9_mor_pending');
  const lease = { expired: false, validUntil: Date.now() + 300_000, owner: 'writer' };
  await minio.put(`${location}/${LEASE}`, Buffer.from(JSON.stringify(lease)));
  setOurClockAhead(10);

  const run = compactTable(location, { ...LOCKED, timing: { lockTimeoutMs: 0 } });

  await expect(run).rejects.toThrow('held by another writer');
});

it("with our clock 10 minutes ahead of the store's, a live write is spared, and no instant is ahead", async () => {
  const location = await minio.copyOf('v8_mor_failed_write');
  const [{ time }] = (await timelineOf(location)).pendingWrites;
  await minio.put(`${location}/.hoodie/.heartbeat/${time}`, Buffer.alloc(0));
  setOurClockAhead(10);

  expect((await rollBackTable(location, LOCKED)).reason).toContain('still at work');
  expect((await rollBackTable(location, { ...LOCKED, timing: { hudiExpiryMs: 0 } })).status).toBe('done');

  vi.restoreAllMocks();
  expect(wallTimeOf((await timelineOf(location)).newestTime)).toBeLessThanOrEqual(Date.now());
});
