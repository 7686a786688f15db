import { join } from 'node:path';
import type { Table } from '@laketender/contracts/tables';
import { expect, it, onTestFinished } from 'vitest';
import { Client } from '../../../../testing/service/client.ts';
import { demoJobs } from '../../../../testing/service/demo.ts';
import { Program } from '../../../../testing/service/program.ts';
import { scratchFolder } from '../../../../testing/tables.ts';

it('serves demo tables by itself, stops on Ctrl-C, and restarts with the same token, tables and jobs', async () => {
  const dataDir = join(scratchFolder(), "état d'un lac");
  const up = (env: NodeJS.ProcessEnv = {}) => {
    const program = Program.laketender(['up', '--demo', '--port', '0', '--data-dir', dataDir], env);
    onTestFinished(() => program.dispose());
    return program;
  };
  // The demo's timelines are in UTC, wherever it is run.
  const first = up({ TZ: 'America/Los_Angeles' });
  const api = await Client.of(first);
  const jobs = await demoJobs(api);
  const tables = await api.all<Table>('/tables');
  expect(tables).toHaveLength(12);
  expect(await first.signalGroup('SIGINT')).toBe(0);
  expect(first.output).toMatch(/Stopping\.\n.*The ingestion sample_orders stopped\.\n/s);
  expect(first.output).not.toMatch(/Cannot|Could not|not refreshed|Warning/);

  const again = await Client.of(up());
  expect(again.token).toBe(api.token);
  expect((await again.all<Table>('/tables')).map(({ id }) => id)).toEqual(tables.map(({ id }) => id));
  expect(await demoJobs(again)).toEqual(jobs);
});
