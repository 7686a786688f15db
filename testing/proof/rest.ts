import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect } from 'vitest';
import { eventually } from '../service/program.ts';
import { diagnoseTable } from '../services.ts';

/** Waits until the service has no more to do on a table, which must then be sound. Counts its jobs by service. */
export async function expectAtRest(api, table) {
  const since = Date.now();
  await api.expecting(200, 'POST', '/hints', { basePath: table.path });
  const jobs = await eventually(async () => {
    // Decisions rest on the last look, which may be older than the last write.
    expect(Date.parse((await api.get(`/tables/${table.id}`)).observedAt)).toBeGreaterThan(since);
    const decisions = await api.all(`/tables/${table.id}/decisions`);
    // What is left can be the writer's to do: a compaction of the metadata table, or a stream's next plan.
    const open = decisions.filter(
      ({ reason, heldBy }) =>
        heldBy !== 'writer-plan' && !reason.includes('the metadata table was last compacted'),
    );
    expect(open.filter(({ state }) => !['off', 'not-needed'].includes(state))).toEqual([]);
    const all = await api.all(`/jobs?table=${table.id}`);
    expect(all.filter(({ finishedAt }) => finishedAt === null)).toEqual([]);
    expect(
      (await openTable(table.path)).timeline.instants.filter(({ state }) => state !== 'completed'),
    ).toEqual([]);
    expect(existsSync(join(table.path, '.hoodie/lock')), 'a lock').toBe(false);
    return all;
  }, 300_000);
  expect(jobs.filter(({ state }) => state === 'failed').map(({ reason }) => reason)).toEqual([]);
  const { findings, unchecked } = await diagnoseTable(table.path, { timezone: 'UTC' });
  const isOfDamage = ({ rule, severity }) =>
    ['critical', 'high'].includes(severity) || rule === 'damaged-file';
  expect([...findings.filter(isOfDamage), ...unchecked]).toEqual([]);

  const { timeline } = await openTable(table.path);
  const completed = readdirSync(join(table.path, timeline.layout.folder)).filter((name) =>
    /^[\d_]+\.\w+$/.test(name),
  );
  expect(completed, 'one commit for each instant').toHaveLength(timeline.instants.length);

  const counts = {};
  for (const { service } of jobs.filter(({ state }) => state === 'succeeded'))
    counts[service] = (counts[service] ?? 0) + 1;
  return counts;
}
