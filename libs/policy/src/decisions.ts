import type { Decision, Observation, Service, Table } from '@laketender/contracts';

type Declared = Pick<Table, 'lock' | 'paused'>;
type Subject = Declared & Pick<Table, 'profile' | 'observation' | 'observationError'>;

/** The services whose plans a writer can leave for us, in the order in which they run. */
export const PLANNED_SERVICES = ['compaction', 'clustering', 'cleaning'] as const;
export type PlannedService = (typeof PLANNED_SERVICES)[number];

const PLAN_NAMES = { compaction: 'Compaction', clustering: 'Clustering', cleaning: 'Clean' };

/** Says whether a service runs on a table unasked, and why or why not. */
export function decide(service: PlannedService, table: Subject): Decision {
  if (table.observationError !== null) return { action: 'blocked', reason: 'The table cannot be read.' };
  const [oldestPlan] = pendingPlansOf(service, table.observation);
  const decision =
    oldestPlan === undefined ? withoutPlan(service, table.observation) : withPlan(service, oldestPlan, table);
  const obstacle = decision.action === 'not-needed' ? undefined : whyNoJobs(table, service);
  return obstacle === undefined ? decision : { action: 'blocked', reason: obstacle };
}

/** Oldest first. */
export function pendingPlansOf(service: PlannedService, observation: Observation): string[] {
  const {
    pendingCompactions: compaction,
    pendingClusterings: clustering,
    pendingCleans: cleaning,
  } = observation;
  return { compaction, clustering, cleaning }[service];
}

/** What stands in the way of a job on the table, asked for or not. A trial only reads, so it needs no lock. */
export function whyNoJobs({ lock, paused }: Declared, service: Service): string | undefined {
  if (lock === null && service !== 'trial') {
    return 'No lock is declared, so the table is only observed. Declare the lock that its writers use, or "none" if nothing else writes here.';
  }
  return paused ? 'The table is paused.' : undefined;
}

function withPlan(service: PlannedService, plan: string, { profile }: Subject): Decision {
  const pending = `${PLAN_NAMES[service]} plan ${plan} is pending`;
  return profile === 'observe'
    ? { action: 'wait-for-request', reason: `${pending}, and the observe profile runs nothing unasked.` }
    : { action: 'run-pending-plans', reason: `${pending}, and the ${profile} profile runs it at once.` };
}

function withoutPlan(service: PlannedService, { type, logFiles }: Observation): Decision {
  const onRequest = (state: string): Decision => ({
    action: 'wait-for-request',
    reason: `${state}. A new plan is made only on request.`,
  });
  if (service !== 'compaction') return onRequest(`No ${PLAN_NAMES[service].toLowerCase()} plan is pending`);
  if (type === 'COPY_ON_WRITE')
    return { action: 'not-needed', reason: 'A copy-on-write table has no logs to compact.' };
  if (logFiles === 0) return { action: 'not-needed', reason: 'The latest file slices have no log files.' };
  return onRequest(logFiles === 1 ? '1 log file is waiting' : `${logFiles} log files are waiting`);
}
