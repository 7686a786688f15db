import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { nextInstantTime, resolveClock } from '../src/table/clock.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { wallTimeOf } from '../src/timeline/instant-time.ts';

const HOUR = 3_600_000;

describe("the writers' clock", () => {
  /** A table whose files were written `hoursEast` hours east of UTC, or copied if that is null. */
  async function tableWritten(hoursEast, timezone) {
    const path = copyOfTable('v9_mor_backlog');
    const folder = join(path, '.hoodie/timeline');
    for (const name of readdirSync(folder).filter((each) => /^\d/.test(each))) {
      const at = hoursEast === null ? wallTimeOf('20261225052614500') : wallTimeOf(name) - hoursEast * HOUR;
      utimesSync(join(folder, name), new Date(at), new Date(at));
    }
    const table = await openTable(path, { timezone });
    return { table, lastWrite: wallTimeOf(table.timeline.newestTime) - (hoursEast ?? 0) * HOUR };
  }

  async function offsetOfNextInstant({ table }, now) {
    return (
      (wallTimeOf(nextInstantTime(await resolveClock(table, now), table.timeline, '', now)) - now) / HOUR
    );
  }

  it.each([0, 5.5, -8])('is inferred from the files, %d hours east of UTC', async (hours) => {
    const written = await tableWritten(hours);
    expect(await offsetOfNextInstant(written, written.lastWrite + 60_000)).toBe(hours);
  });

  it('is taken for an hour slower once summer time may have ended', async () => {
    const written = await tableWritten(2);
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(1);
  });

  it('is the slowest on earth for a copied table, but never behind the timeline', async () => {
    const written = await tableWritten(null);
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(-12);
    expect(await offsetOfNextInstant(written, written.lastWrite)).toBe(1 / HOUR);
  });

  it('follows a declared zone', async () => {
    const written = await tableWritten(9, 'Asia/Tokyo');
    expect(await offsetOfNextInstant(written, written.lastWrite + 100 * HOUR)).toBe(9);
  });

  it.each([
    [0, 'Asia/Tokyo'],
    [null, '-08:00'],
  ])('refuses a declared zone that the table contradicts (%s, %s)', async (hours, zone) => {
    const { table, lastWrite } = await tableWritten(hours, zone);
    await expect(resolveClock(table, lastWrite)).rejects.toThrow(`the time zone ${zone} does not fit`);
  });
});
