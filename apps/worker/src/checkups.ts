import type { Diagnosis } from '@laketender/contracts';
import { beyondProfile, circumstancesOf } from '@laketender/policy';
import type { DiagnosticInput, CheckupTurn } from '@laketender/store';
import { messageOf } from '@laketender/table-format';
import { Child } from './child.ts';
import type { StorageWatch } from './storage-watch.ts';
import type { WorkerOptions } from './worker.ts';

const LIMIT_SECONDS = 3600;
/** Beside that of the jobs. */
const MEMORY_BYTES = 512 * 2 ** 20;
/** A table with a critical finding has its services stopped, so its checkups come so many times as often. */
const URGENCY = 24;

/** Runs the pool's checkups that are due, one at a time. They only read, so they take no job's place. */
export async function runCheckups(
  options: WorkerOptions,
  storage: StorageWatch,
  mayGoOn: () => boolean,
  stopping: AbortSignal,
): Promise<void> {
  const { store, pool, checkupEveryMs } = options;
  while (mayGoOn()) {
    const turn = await store.examinations.takeCheckup(pool, checkupEveryMs === 0, LIMIT_SECONDS * 1000);
    if (!turn) return;
    const chart = await store.examinations.chartOf(turn.tableId);
    if (chart) await checkUp(turn, chart, options, storage, stopping);
  }
}

async function checkUp(
  turn: CheckupTurn,
  chart: DiagnosticInput,
  options: WorkerOptions,
  storage: StorageWatch,
  stopping: AbortSignal,
): Promise<void> {
  const { examinations } = options.store;
  const result = await storage
    .unlessHung([chart.path], async (hung) => {
      await storage.require([chart.path]);
      return diagnose(chart, options, AbortSignal.any([stopping, hung]));
    })
    .catch((error: unknown) => ({ error: messageOf(error) }));
  if (stopping.aborted) return examinations.askForCheckup(chart.id);
  const isUrgent = 'error' in result || result.findings.some(({ severity }) => severity === 'critical');
  const pauseMs = options.checkupEveryMs / (isUrgent ? URGENCY : 1);
  await examinations.keepCheckup(turn, result, new Date(turn.startedAt.getTime() + pauseMs));
  // What kept a rule from running is for the timeline's rules to name.
  if ('unchecked' in result && result.unchecked.length > 0) await examinations.askForLook(chart.id);
}

async function diagnose(
  chart: DiagnosticInput,
  { roots, jobProgram, log }: WorkerOptions,
  stopping: AbortSignal,
): Promise<Diagnosis> {
  const order = {
    path: await roots.resolveTable(chart.path),
    circumstances: circumstancesOf(chart),
    settled: chart.diagnosis?.settled ?? { counted: [] },
    memoryBytes: MEMORY_BYTES,
  };
  const overdue = new AbortController();
  const limit = setTimeout(() => overdue.abort(LIMIT_SECONDS), LIMIT_SECONDS * 1000);
  const warn = (line: string) => log(line, { level: 'warn' });
  const child = new Child(jobProgram, warn);
  const outcome = await child
    .run(order, { kill: stopping, overdue: overdue.signal, log: warn })
    .finally(() => {
      clearTimeout(limit);
      return child.end();
    });
  if (!outcome.diagnosis) throw new Error(outcome.reason);
  const { findings, unchecked, settled } = outcome.diagnosis;
  const standing =
    chart.diagnosis?.findings.filter(({ rule }) => unchecked.some((each) => each.rule === rule)) ?? [];
  return { findings: [...beyondProfile(findings, chart), ...standing], unchecked, settled };
}
