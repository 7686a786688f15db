import type { Decision, Table } from '@laketender/contracts';

type Declared = Pick<Table, 'lock' | 'paused'>;

/** Says whether a table is compacted unasked, and why or why not. */
export function decideCompaction(
  table: Declared & Pick<Table, 'profile' | 'observation' | 'observationError'>,
): Decision {
  const { type, logFiles, pendingCompactions } = table.observation;
  const [oldestPlan] = pendingCompactions;
  if (table.observationError !== null) return { action: 'blocked', reason: 'The table cannot be read.' };
  if (type === 'COPY_ON_WRITE') {
    return { action: 'not-needed', reason: 'A copy-on-write table has no logs to compact.' };
  }
  if (logFiles === 0 && oldestPlan === undefined) {
    return { action: 'not-needed', reason: 'The latest file slices have no log files.' };
  }

  const obstacle = whyNoJobs(table);
  if (obstacle !== undefined) return { action: 'blocked', reason: obstacle };

  if (oldestPlan === undefined) {
    const backlog = logFiles === 1 ? '1 log file is' : `${logFiles} log files are`;
    return { action: 'wait-for-request', reason: `${backlog} waiting. A new plan is made only on request.` };
  }
  const pending = `Compaction plan ${oldestPlan} is pending`;
  return table.profile === 'observe'
    ? { action: 'wait-for-request', reason: `${pending}, and the observe profile runs nothing unasked.` }
    : {
        action: 'run-pending-plans',
        reason: `${pending}, and the ${table.profile} profile runs it at once.`,
      };
}

/** What stands in the way of any job on the table, asked for or not. */
export function whyNoJobs({ lock, paused }: Declared): string | undefined {
  if (lock === null) {
    return 'No lock is declared, so the table is only observed. Declare the lock that its writers use, or "none" if nothing else writes here.';
  }
  return paused ? 'The table is paused.' : undefined;
}
