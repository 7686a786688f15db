import { existsSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { inLongForm } from '../../../../testing/proof/form.ts';
import { readValues } from '../../../../testing/rows.ts';
import { compactTable, rollBackTable } from '../../../../testing/services.ts';
import { SyntheticTable } from '../../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../../testing/tables.ts';
import { put, SHARED, timelineOf } from '../undone-tables.ts';

// The kernel dates the files, as the server of a shared disk does. Only this process's clock is set apart from it.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const trueNow = Date.now;
const ELSEWHERE = JSON.stringify({ laketender: { token: 'other', host: 'elsewhere', pid: 1 } });

afterEach(() => void vi.restoreAllMocks());

function setOurClock(minutes) {
  vi.spyOn(Date, 'now').mockImplementation(() => trueNow() + minutes * MINUTE);
}

/** Runs until the service first says that it waits, and gives what it said. */
async function waitOf(path) {
  const cancel = new AbortController();
  const onProgress = (message) => message.startsWith('Waiting') && cancel.abort(message);
  return compactTable(path, { ...SHARED, onProgress, signal: cancel.signal }).catch((reason) => reason);
}

describe.each([10, -10])('with our clock %i minutes ahead', (minutes) => {
  it.each([
    [0, 'nothing-to-do'],
    [3, 'done'],
  ])('a write whose heartbeat is %i minutes old is judged by that age', async (age, status) => {
    const path = copyOfTable('v8_mor_failed_write');
    const [{ time }] = (await timelineOf(path)).pendingWrites;
    put(path, `.hoodie/.heartbeat/${time}`, '', new Date(trueNow() - age * MINUTE));
    setOurClock(minutes);
    // A slow clock errs towards life until the disk has shown its own.
    if (minutes < 0) await new LocalStorage(path).write('.hoodie/.aux/any', Buffer.alloc(0));

    expect((await rollBackTable(path, SHARED)).status).toBe(status);
  });

  it('the lock of a live process of ours is waited for', async () => {
    const path = copyOfTable('v9_mor_pending');
    put(path, '.hoodie/lock', ELSEWHERE);
    setOurClock(minutes);

    expect(await waitOf(path)).toMatch(/for the lock .* on elsewhere/);
    expect(existsSync(join(path, '.hoodie/lock'))).toBe(true);
  });

  it('the attempt of a live process of ours is waited for', async () => {
    const path = copyOfTable('v9_mor_pending');
    const [{ time }] = (await timelineOf(path)).pendingCompactions;
    put(path, `.hoodie/.heartbeat/${time}`, ELSEWHERE);
    put(path, `.hoodie/.temp/${time}/.laketender-other.crc/staged`);
    setOurClock(minutes);

    expect(await waitOf(path)).toMatch(/for another attempt .* on elsewhere/);
  });

  it("our heartbeats bear the disk's time", async () => {
    const path = copyOfTable('v9_mor_empty');
    const storage = new LocalStorage(path);
    setOurClock(minutes);

    await storage.write('beat', Buffer.alloc(0));
    await storage.touch('beat');

    expect((statSync(join(path, 'beat')).mtimeMs - trueNow()) / MINUTE).toBeCloseTo(0, 0);
  });
});

describe.each([...inLongForm(8), 9])(
  'a write that follows our compaction on version %i is read',
  (version) => {
    const LOCAL = { 'hoodie.table.timeline.timezone': 'LOCAL' };

    it.each([
      ['our clock is fast', { ours: 10 }],
      ['our clock is slow', { ours: -10 }],
      ["the writer's clock is fast", { writer: 4 * MINUTE }],
      ["the writer's clock is slow", { writer: -10 * MINUTE }],
      ["the disk's clock is fast", { ours: -10, writer: -10 * MINUTE }],
      [
        'the writer is in a declared zone to the west',
        { writer: -8 * HOUR, properties: LOCAL, timezone: '-08:00' },
      ],
      ['the writer is in an undeclared zone to the west', { writer: -8 * HOUR, properties: LOCAL }],
      ['the writer is in an undeclared zone to the east', { writer: 5.5 * HOUR, properties: LOCAL }],
      ['the writer is to the west, and slow', { writer: -8.1 * HOUR, properties: LOCAL, timezone: '-08:00' }],
    ])('if %s', async (_, { ours = 0, writer = 0, properties = {}, timezone }) => {
      const table = new SyntheticTable({ version, properties });
      const write = (ts, at) => {
        const [time, completion] = [0, 1].map((step) => instantTimeOf(at + writer + step));
        table
          .begin(time)
          .rows([{ id: 'a', ts }])
          .commit(completion);
        for (const name of readdirSync(table.timeline).filter((each) => each.startsWith(time)))
          utimesSync(join(table.timeline, name), new Date(at), new Date(at));
      };
      write(1n, trueNow() - 2 * MINUTE);
      write(2n, trueNow() - MINUTE);
      setOurClock(ours);

      expect((await compactTable(table.path, { ...SHARED, timezone })).status).toBe('done');
      write(3n, trueNow() + 200);

      expect(await readValues(table.path)).toEqual([{ id: 'a', ts: 3 }]);
    });
  },
);
