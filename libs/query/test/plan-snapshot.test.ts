import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { cleanTable, clusterTable, compactTable, createSavepoint } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { NO_LOCK } from '../../../testing/writing.ts';
import { planSnapshot } from '../src/snapshot-view/plan-snapshot.ts';

const RUNS = Number(process.env.SNAPSHOT_RUNS ?? 2);
const KEYS = ['a', 'b', 'c', 'd'];

const rowsOf = (path, pin) => readValues(path, { selection: { kind: 'pinned', pin } });

async function take(path, boundary) {
  const { pin, savepoints } = await planSnapshot(await openTable(path), boundary);
  for (const instant of savepoints) await createSavepoint(path, { ...NO_LOCK, instant });
  return JSON.parse(JSON.stringify(pin));
}

/** A table that is fed changes around one boundary, beside the list of them. */
class Feed {
  readonly events = [];
  private readonly boundaryMs = Date.now() + 120_000;
  private readonly groups = new Map(KEYS.map((key, i) => [key, `g${i % 2}-0`]));
  /** Hudi forgets a delete in a compaction, so what an older version does after one is not defined. */
  private readonly floors = new Map();
  private isLate = false;
  readonly table;

  constructor(
    version,
    private readonly isMoment,
    private readonly hasFlag,
  ) {
    const flag = hasFlag ? [{ name: '_hoodie_is_deleted', type: 'boolean' }] : [];
    const payload = {
      'hoodie.compaction.payload.class': 'org.apache.hudi.common.model.DefaultHoodieRecordPayload',
    };
    this.table = new SyntheticTable({
      version,
      fields: [...ID_AND_TS, ...flag],
      properties: version === 6 ? payload : {},
    });
  }

  get boundary() {
    const moment = { before: new Date(this.boundaryMs).toISOString(), unit: 'millis' };
    return { column: 'ts', ...(this.isMoment ? moment : { before: this.boundaryMs }) };
  }

  passBoundary() {
    this.isLate = true;
  }

  async write({ id, offset, kind }) {
    const own = this.events.filter((event) => event.id === id);
    let ts = Math.max(this.boundaryMs + offset * 100, this.floors.get(id) ?? 0);
    while (own.some((event) => event.ts === ts)) ts++;
    const event = {
      id,
      ts,
      kind: kind === 'flagged' && !this.hasFlag ? 'untimed' : kind,
      isLate: this.isLate,
    };
    if (event.kind !== 'row' && this.counts(event))
      this.floors.set(id, Math.max(ts, ...own.map((each) => each.ts)) + 1);
    this.events.push(event);

    const opened = await openTable(this.table.path);
    const fileId = this.groups.get(id);
    const slice = (await latestSlices(opened)).find((each) => each.fileId === fileId);
    const last = opened.timeline.newestTime;
    const ms = Math.max(Date.now(), last ? wallTimeOf(last) + 1 : 0, this.isLate ? this.boundaryMs : 0);
    const time = instantTimeOf(ms);
    const write = this.table.begin(time, { fileId, baseInstant: slice?.baseInstant ?? time });
    if (event.kind === 'untimed') write.deletes([id]);
    else
      write.rows([{ id, ts: BigInt(ts), ...(this.hasFlag && { _hoodie_is_deleted: kind === 'flagged' }) }]);
    write.commit(instantTimeOf(ms + 1));
  }

  async cluster() {
    await clusterTable(this.table.path, { ...NO_LOCK, quietMinutes: 0, force: true });
    const slices = await latestSlices(await openTable(this.table.path));
    if (slices.length === 1) for (const key of KEYS) this.groups.set(key, slices[0].fileId);
    if (slices.length === 0) for (const key of KEYS) this.groups.set(key, `g${this.events.length}-1`);
  }

  /** Each key's last version before the boundary, by going through every change. */
  replay() {
    const last = new Map();
    for (const event of this.events.filter((each) => this.counts(each))) {
      if (event.kind === 'untimed') last.delete(event.id);
      else if (event.ts > (last.get(event.id)?.ts ?? 0)) last.set(event.id, event);
    }
    return KEYS.flatMap((id) => (last.get(id)?.kind === 'row' ? { id, ts: last.get(id).ts } : []));
  }

  private counts({ kind, ts, isLate }) {
    if (kind === 'untimed') return !this.isMoment || !isLate;
    return ts < this.boundaryMs || (kind === 'flagged' && this.isMoment && !isLate);
  }
}

const change = (least, most) =>
  fc.record({
    id: fc.constantFrom(...KEYS),
    offset: fc.integer({ min: least, max: most }),
    kind: fc.constantFrom('row', 'row', 'row', 'row', 'untimed', 'flagged'),
  });
const steps = (write, ...others) =>
  fc.array(
    fc.oneof(
      { weight: 3, arbitrary: write },
      { weight: 2, arbitrary: fc.constantFrom('compact', 'compact', 'cluster', 'clean', ...others) },
    ),
    {
      minLength: 8,
      maxLength: 12,
    },
  );

const BOUNDARIES = [
  { version: 6, isMoment: true },
  { version: 8, isMoment: false },
  { version: 9, isMoment: true },
];

it.each(sampleOf(BOUNDARIES, 1, 'boundaries'))(
  'equals a replay of the changes before its boundary, for good, or is refused: %j',
  { timeout: 150_000 * RUNS },
  async ({ version, isMoment }) => {
    const seen = { taken: 0, behindService: 0 };
    const histories = fc.tuple(
      fc.boolean(),
      change(-9, -1),
      steps(change(-9, 1)),
      steps(change(-9, 9), 'take', 'take'),
    );
    let run = 0;
    const property = fc.asyncProperty(histories, async ([hasFlag, first, early, late]) => {
      const feed = new Feed(version, isMoment, hasFlag);
      const { path } = feed.table;
      const taken = [];
      const check = async ({ pin, expected }) =>
        expect((await rowsOf(path, pin)).map(({ id, ts }) => ({ id, ts }))).toEqual(expected);
      // A clean often takes what a snapshot needs, so every other history has none before its last snapshot.
      const mayClean = run++ % 2 === 1;
      const before = [...early, 'boundary', ...late].filter((step) => mayClean || step !== 'clean');
      let hasCleaned = false;
      const after = [
        { id: 'a', offset: -1, kind: 'row' },
        'compact',
        { id: 'b', offset: 3, kind: 'row' },
        'cluster',
        'clean',
      ];
      for (const step of [{ ...first, kind: 'row' }, ...before, 'take', ...after]) {
        if (typeof step === 'object') await feed.write(step);
        else if (step === 'boundary') feed.passBoundary();
        else if (step === 'compact') await compactTable(path, NO_LOCK);
        else if (step === 'cluster') await feed.cluster();
        else if (step === 'clean')
          hasCleaned =
            (await cleanTable(path, { ...NO_LOCK, keepVersions: 1 })).status === 'done' || hasCleaned;
        else {
          const pin = await take(path, feed.boundary).catch((error) => {
            if (!hasCleaned || !(error instanceof RefusedError) || !/clean/.test(error.message)) throw error;
          });
          if (!pin) continue;
          taken.push({ pin, expected: feed.replay() });
          await check(taken.at(-1));
          seen.taken++;
          seen.behindService += pin.cut.replays.filter(([, from]) => from < pin.point.time).length;
        }
      }
      for (const each of taken) await check(each);
    });

    await fc.assert(property, { seed: version * 2 + Number(isMoment), numRuns: RUNS, endOnFailure: true });

    expect(seen.taken).toBeGreaterThan(0);
    expect(seen.behindService).toBeGreaterThan(0);
  },
);

it('refuses when the version before the boundary was compacted over and cleaned', async () => {
  const table = new SyntheticTable();
  for (const ts of [1n, 9n]) table.upsert([{ id: 'a', ts }]);
  await compactTable(table.path, NO_LOCK);
  const plan = async (before) => planSnapshot(await openTable(table.path), { column: 'ts', before });
  expect(await rowsOf(table.path, (await plan(5)).pin)).toEqual([{ id: 'a', ts: 1 }]);

  await cleanTable(table.path, { ...NO_LOCK, keepVersions: 1 });

  await expect(plan(5)).rejects.toThrow('A snapshot of before 5 needs files that were cleaned away');
  expect(await rowsOf(table.path, (await plan(10)).pin)).toEqual([{ id: 'a', ts: 9 }]);
});

it('is refused once its last write is undone', async () => {
  const table = new SyntheticTable();
  const [, last] = [1n, 2n].map((ts) => table.upsert([{ id: 'a', ts }]));
  const { pin } = await planSnapshot(await openTable(table.path), undefined);

  for (const name of readdirSync(table.timeline))
    if (name.startsWith(last.time)) rmSync(join(table.timeline, name));

  await expect(rowsOf(table.path, pin)).rejects.toThrow('a restore or a rollback has undone');
});

it.each([6, 9])('leaves out a write that was pending as it was taken, on version %i', async (version) => {
  const table = new SyntheticTable({ version });
  table.upsert([{ id: 'a', ts: 1n }]);
  const slow = table.begin().rows([{ id: 'slow', ts: 1n }]);
  table.upsert([{ id: 'b', ts: 1n }]);
  const { pin } = await planSnapshot(await openTable(table.path), undefined);

  slow.commit();

  expect((await rowsOf(table.path, pin)).map(({ id }) => id)).toEqual(['a', 'b']);
});

it.each(['v6_mor_pending', 'v9_mor_pending'])(
  'outlasts the compaction that was pending on %s, and a clean',
  async (name) => {
    const path = copyOfTable(name);
    const [pin, expected] = [await take(path), await readValues(path)];

    await compactTable(path, NO_LOCK);
    await cleanTable(path, { ...NO_LOCK, keepVersions: 1 });

    expect(await rowsOf(path, pin)).toEqual(expected);
  },
);

it.each([
  [{ column: 'nope', before: 1 }, 'no such column'],
  [{ column: 'ts', before: '2024-01-01T00:00:00Z' }, 'Give their unit'],
  [{ column: 'id', before: 5 }, 'is a bare number'],
  [{ column: 'ts', before: 'soon', unit: 'millis' }, 'is no time or whole number'],
])('refuses the boundary %j', async (boundary, cause) => {
  const table = new SyntheticTable();
  table.upsert([{ id: 'a', ts: 1n }]);

  await expect(planSnapshot(await openTable(table.path), boundary)).rejects.toThrow(cause);
});
