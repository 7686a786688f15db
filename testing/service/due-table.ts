import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { SyntheticTable } from '../synthetic-table.ts';
import type { Deployment } from './deployment.ts';

/** Only the count of delta commits makes a compaction due, and nothing else runs. */
export const BY_COUNT = {
  compaction: { logAgeMinutes: 1_000_000, logPercent: 1_000_000 },
  cleaning: { enabled: false },
  clustering: { enabled: false },
};

/** A table inside the root, whose writer commits at the present time. */
export function liveTable(service: Deployment, commits: number) {
  const table = new SyntheticTable({ path: mkdtempSync(join(service.root, 'live-')) });
  let last = 0;
  table.tick = () => new Date((last = Math.max(Date.now(), last + 1))).toISOString().replace(/\D/g, '');
  const commit = (count = 1) => {
    for (let n = 0; n < count; n++) table.upsert([{ id: `k${n}`, ts: BigInt(last) }]);
  };
  commit(commits);
  return { path: table.path, commit };
}
