import { messageOf } from '@laketender/common/errors';
import type { Diagnosis } from '@laketender/contracts/doctor';
import { withoutDueFindings, circumstancesOf } from '@laketender/policy/doctor';
import type { DiagnosticInput } from '@laketender/store/repositories/diagnosis-repository';
import type { Task, TaskHandler } from '@laketender/store/tasks/task';
import { attemptInProcess, withTimeLimit } from '../process/attempt-outcome.ts';
import type { WorkerContext } from './context.ts';

const LIMIT_SECONDS = 3600;
/** The memory for a full check, in addition to the memory for jobs. */
const MEMORY_BYTES = 512 * 2 ** 20;
/**
 * Full checks run this many times as often after a critical finding, which stops the table's services, or after a
 * check that failed.
 */
const URGENCY = 24;

/** Full checks only read, so they take no job slot. */
export function fullCheckTasks(context: WorkerContext): TaskHandler {
  const { pool, leaseMs, fullCheckEveryMs } = context;
  return {
    kind: 'full-check',
    target: pool,
    slots: 1,
    leaseMs,
    skipsBackground: fullCheckEveryMs === 0,
    run: (task) => runFullCheck(task, context),
  };
}

async function runFullCheck(
  { subject: tableId, holder, stopping }: Task,
  context: WorkerContext,
): Promise<void> {
  const { store, storage, fullCheckEveryMs } = context;
  const started = await store.diagnoses.startFullCheck(tableId, holder, LIMIT_SECONDS * 1000);
  const input = await store.diagnoses.diagnosticInputOf(tableId);
  if (!started || !input) return;
  const result = await storage
    .unlessHung([input.path], async (hung) => {
      await storage.require([input.path]);
      return diagnose(input, context, AbortSignal.any([stopping, hung]));
    })
    .catch((error: unknown) => ({ error: messageOf(error) }));
  if (stopping.aborted) return store.diagnoses.requestFullCheck(tableId);

  const isUrgent = 'error' in result || result.findings.some(({ severity }) => severity === 'critical');
  const pauseMs = fullCheckEveryMs / (isUrgent ? URGENCY : 1);
  await store.diagnoses.saveFullCheck(started, result, new Date(started.startedAt.getTime() + pauseMs));
  // The quick check reports the fault that kept a rule from running.
  if ('unchecked' in result && result.unchecked.length > 0) await store.diagnoses.requestQuickCheck(tableId);
}

async function diagnose(
  input: DiagnosticInput,
  { roots, processes, log }: WorkerContext,
  killed: AbortSignal,
): Promise<Diagnosis> {
  const order = {
    path: await roots.resolveTable(input.path),
    circumstances: circumstancesOf(input),
    settled: input.diagnosis?.settled ?? { counted: [] },
    memoryBytes: MEMORY_BYTES,
  };
  const outcome = await withTimeLimit(LIMIT_SECONDS, (overdue) =>
    attemptInProcess(processes['full-check'], 'full-check', order, {
      lost: killed,
      overdue,
      log: (line) => log.warn(line),
    }),
  );
  if (!outcome.diagnosis) throw new Error(outcome.reason);
  const { findings, unchecked, settled } = outcome.diagnosis;
  const standing =
    input.diagnosis?.findings.filter(({ rule }) => unchecked.some((each) => each.rule === rule)) ?? [];
  return { findings: [...withoutDueFindings(findings, input), ...standing], unchecked, settled };
}
