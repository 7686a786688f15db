import { messageOf } from '@laketender/common/errors';
import type { Diagnosis } from '@laketender/contracts/doctor';
import { withoutDueFindings, circumstancesOf } from '@laketender/policy/doctor';
import type { CheckupTurn, DiagnosticInput } from '@laketender/store/examinations';
import { Child } from './child.ts';
import type { StorageWatch } from './storage-watch.ts';
import type { WorkerOptions } from './worker.ts';

const LIMIT_SECONDS = 3600;
/** The memory for a full check, in addition to the memory for jobs. */
const MEMORY_BYTES = 512 * 2 ** 20;
/**
 * Full checks run this many times as often after a critical finding, which stops the table's services, or
 * after a check that failed.
 */
const URGENCY = 24;

/** Runs the pool's full checks that are due, one at a time. They only read, so they take no job slot. */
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
    const input = await store.examinations.diagnosticInputOf(turn.tableId);
    if (input) await runFullCheck(turn, input, options, storage, stopping);
  }
}

async function runFullCheck(
  turn: CheckupTurn,
  input: DiagnosticInput,
  options: WorkerOptions,
  storage: StorageWatch,
  stopping: AbortSignal,
): Promise<void> {
  const { examinations } = options.store;
  const result = await storage
    .unlessHung([input.path], async (hung) => {
      await storage.require([input.path]);
      return diagnose(input, options, AbortSignal.any([stopping, hung]));
    })
    .catch((error: unknown) => ({ error: messageOf(error) }));
  if (stopping.aborted) return examinations.askForCheckup(input.id);
  const isUrgent = 'error' in result || result.findings.some(({ severity }) => severity === 'critical');
  const pauseMs = options.checkupEveryMs / (isUrgent ? URGENCY : 1);
  await examinations.keepCheckup(turn, result, new Date(turn.startedAt.getTime() + pauseMs));
  // The quick check reports the fault that kept a rule from running, so request an observation.
  if ('unchecked' in result && result.unchecked.length > 0) await examinations.requestObservation(input.id);
}

async function diagnose(
  input: DiagnosticInput,
  { roots, jobProgram, log }: WorkerOptions,
  stopping: AbortSignal,
): Promise<Diagnosis> {
  const order = {
    path: await roots.resolveTable(input.path),
    circumstances: circumstancesOf(input),
    settled: input.diagnosis?.settled ?? { counted: [] },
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
    input.diagnosis?.findings.filter(({ rule }) => unchecked.some((each) => each.rule === rule)) ?? [];
  return { findings: [...withoutDueFindings(findings, input), ...standing], unchecked, settled };
}
