import type { NewJob } from '@laketender/contracts/job-requests';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { planSchema, type Plan } from '@laketender/contracts/plans';
import type { JobReceipt, PlanReceipt } from '@laketender/contracts/receipts';
import { whyIdle, type Service } from '@laketender/contracts/services/declarations';
import { totalOf } from '@laketender/engine/run/file-totals';
import type { Outcome, ServicePlan } from '@laketender/services/service/outcome';
import type { TrialReport } from '@laketender/services/trial/report';

type ServiceOutcome = Outcome<ServicePlan & { paths?: string[] }, PlanReceipt>;

const MAX_LISTED_PATHS = 1000;
const MAX_NAMED_INSTANTS = 3;

export function outcomeOfService(
  request: NewJob,
  outcome: ServiceOutcome,
  lastWrite?: string,
): AttemptOutcome {
  const { plans, receipts, reason: note } = outcome;
  const engineReason = outcome.engineReason ?? whyThisEngine(request);
  const noted = (sentence: string) => (note === undefined ? sentence : `${sentence} ${note}`);
  if (receipts.length > 0) {
    const receipt = totalled(receipts);
    return { kind: 'succeeded', reason: noted(describe(receipt)), result: { receipt, engineReason } };
  }
  if (request.dryRun && plans.length > 0) {
    const preview = { plans: toPlans(request.service, plans), lastWrite };
    return {
      kind: 'succeeded',
      reason: noted('A dry run: nothing was written.'),
      result: { preview, engineReason },
    };
  }
  const idle = whyIdle(request.service, request);
  return { kind: 'skipped', reason: note ?? idle ?? 'There is nothing to do.', result: { engineReason } };
}

export function outcomeOfTrial(trial: TrialReport): AttemptOutcome {
  if (trial.status === 'nothing-to-do') return { kind: 'skipped', reason: trial.reason };
  const result = { trial, engineReason: 'A trial runs both engines, on copies.' };
  if (trial.status === 'same')
    return { kind: 'succeeded', reason: 'Both engines gave the same rows.', result };
  const reason = 'The engines gave different rows. Do not run this service natively on the table.';
  return { kind: 'failed', reason, retryable: false, result: { ...result, code: 'rows-differ' } };
}

function whyThisEngine({ engine }: NewJob): string {
  return engine === 'auto'
    ? 'The native engine was chosen, since the worker has no Spark engine for this service.'
    : `The request asked for the ${engine} engine.`;
}

function toPlans(service: Service, plans: ServiceOutcome['plans']): Plan[] {
  let room = MAX_LISTED_PATHS;
  return plans.map((plan) => {
    const paths = plan.paths?.slice(0, room) ?? [];
    room -= paths.length;
    return planSchema.parse({ ...plan, engine: plan.engine ?? 'native', service, paths });
  });
}

function totalled(plans: PlanReceipt[]): JobReceipt {
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
  const rows = plans.flatMap((plan) => ('rows' in plan ? (plan.rows ?? []) : []));
  return {
    engine: plans.some(({ engine }) => engine === 'spark') ? 'spark' : 'native',
    verified: plans.every(({ verified }) => verified),
    rows: rows.length > 0 ? sum(rows) : undefined,
    before: totalOf(plans.map(({ before }) => before)),
    after: totalOf(plans.map(({ after }) => after)),
    wallMs: sum(plans.map(({ wallMs }) => wallMs)),
    cpuMs: sum(plans.map(({ cpuMs }) => cpuMs)),
    plans,
  };
}

function describe({ plans, verified }: JobReceipt): string {
  const [first] = plans;
  if (first?.engine === 'native' && first.service === 'savepoint')
    return `The savepoint ${first.instant} is ${first.change}.`;
  if (first?.engine === 'native' && first.service === 'repair')
    return verified ? `Repaired ${first.rule}.` : `Repaired a part of ${first.rule}.`;
  const instants = plans.flatMap(({ instant }) => instant ?? []);
  if (instants.length === 0) return verified ? 'Done and verified.' : 'Done, but not verified.';
  const named = instants.length > MAX_NAMED_INSTANTS ? `${instants.length} instants` : instants.join(' and ');
  return verified ? `Verified and committed ${named}.` : `Committed ${named}, which could not be verified.`;
}
