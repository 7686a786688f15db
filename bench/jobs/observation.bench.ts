import type { Examination } from '@laketender/contracts/doctor';
import type { Table } from '@laketender/contracts/tables';
import { expect, it } from 'vitest';
import { Deployment } from '../../testing/service/deployment.ts';
import { eventually } from '../../testing/service/program.ts';
import { printFigure, printHeading, printTimes } from './figures.ts';
import { FILES_PER_COMMIT, LongTable } from './long-table.ts';
import { Observations } from './observations.ts';
import { usageOf } from './usage.ts';

const COMMITS = 5000;
const SAMPLES = 15;
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: '1' });

it('times the observation of a large table, at first and after one commit', async () => {
  const writer = await LongTable.from(service.copyOf('v9_mor_backlog'));
  for (let n = 0; n < COMMITS; n++) writer.commit();
  const observations = await Observations.in(service.environment.DATABASE_URL);
  const cpuMs = (): number => service.programs.reduce((sum, { pid }) => sum + usageOf(pid).cpuMs, 0);
  const timeOneCommit = async ({ id }: Table): Promise<number> => {
    const lookStartMs = await observations.finding(id, writer.commit());
    return Date.now() - lookStartMs;
  };

  const [startMs, cpuAtStart] = [Date.now(), cpuMs()];
  const table = await service.api.register({ path: writer.path, lock: { provider: 'filesystem' } });
  const registeredMs = Date.now() - startMs;
  await observations.first(table);
  const [firstMs, cpuAfterFirst] = [Date.now() - startMs, cpuMs()];

  // The API read the table to register it. The worker has nothing cached before the first change.
  const coldMs = await timeOneCommit(table);
  const cpuWhenWarm = cpuMs();
  const times: number[] = [];
  for (let n = 0; n < SAMPLES; n++) times.push(await timeOneCommit(table));
  const cpuPerLook = (cpuMs() - cpuWhenWarm) / SAMPLES;

  const filesOf = ({ observation }: Table): number => observation.baseFiles + observation.logFiles;
  expect(filesOf(table)).toBeGreaterThan(COMMITS * FILES_PER_COMMIT);
  expect(filesOf(await service.api.get(`/tables/${table.id}`))).toBe(
    filesOf(table) + (1 + SAMPLES) * FILES_PER_COMMIT,
  );
  await eventually(async () => {
    const { findings } = await service.api.get<Examination>(`/tables/${table.id}/examination`);
    expect(findings.map(({ rule }) => rule)).toContain('archival-blocked');
  });

  const [files, instants] = [filesOf(table), table.observation.instants].map((n) => n.toLocaleString('en'));
  printHeading(`Observing ${files} files and ${instants} active instants, with the doctor's cheap rules`);
  printFigure('At first', firstMs, 'ms', { below: 5000 });
  printFigure('Of that, until it is registered', registeredMs, 'ms');
  printFigure('CPU time, at first', cpuAfterFirst - cpuAtStart, 'ms');
  printFigure("The worker's first reading", coldMs, 'ms', { below: 5000 });
  printTimes('After one commit', times, { below: 200 });
  printFigure('CPU time, after one commit', cpuPerLook, 'ms');
});
