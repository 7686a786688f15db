import { deserialize, serialize } from 'node:v8';
import { LaketenderError } from '@laketender/common/errors';
import type { BatchRun } from '@laketender/contracts/batch-work';
import {
  atRemoteSite,
  type RemoteResult,
  type RewritePlan,
  type RewriteSite,
} from '@laketender/engine/rewrite/site';
import { startMeter } from '@laketender/engine/run/cost';
import type { Storage, WritableStorage } from '@laketender/storage/storage';
import {
  isSharingOpen,
  readResult,
  writeResult,
  type SharedTicket,
} from '@laketender/table-format/transaction/sharing';
import { UNIT_KINDS, type ResultOf, type RewriteService, type UnitOf } from './unit-kinds.ts';

/** What all batches of a plan have in common. */
export interface SharedPlan<S extends RewriteService> extends RewritePlan {
  service: S;
  ticket: SharedTicket;
}

export interface BatchResult<S extends RewriteService> extends RemoteResult<ResultOf<S>> {
  /** A description of each verified step. */
  steps: string[];
  cpuMs: number;
}

/** Turns a plan or a batch's units into text, which only `runBatch` reads. */
export function pack<S extends RewriteService>(value: SharedPlan<S> | UnitOf<S>[]): string {
  return serialize(value).toString('base64');
}

/** Runs a batch of a plan that another process has claimed, and leaves its result in the table for that process. */
export async function runBatch<S extends RewriteService>(
  storage: WritableStorage,
  packed: BatchRun & { plan: string; units: string },
  resources: Pick<RewriteSite, 'memoryBytes' | 'signal'>,
): Promise<void> {
  const cost = startMeter();
  const plan = deserialize(Buffer.from(packed.plan, 'base64')) as SharedPlan<S>;
  const units = deserialize(Buffer.from(packed.units, 'base64')) as UnitOf<S>[];
  const { service, ticket } = plan;
  if (!(await isSharingOpen(storage, ticket))) {
    throw new LaketenderError(
      `${storage.location} does not show the ${service} ${ticket.time} in progress. Either it has ended, or this worker has another folder at that path than the job's worker has.`,
    );
  }
  const steps: string[] = [];
  const remote = await atRemoteSite(plan, storage, resources, (site) =>
    runUnitsAs(packed, service, site, units, (step) => steps.push(step)),
  );
  const result: BatchResult<S> = { ...remote, steps, cpuMs: cost().cpuMs };
  await writeResult(storage, ticket, resultNameOf(packed), serialize(result));
}

/** Runs a batch's units under the file names of this run. */
export function runUnitsAs<S extends RewriteService>(
  { run }: BatchRun,
  service: S,
  site: RewriteSite,
  units: UnitOf<S>[],
  onVerified: (step: string) => void,
): Promise<ResultOf<S>> {
  const kind = UNIT_KINDS[service];
  return kind.run(site, run === 1 ? units : units.map((unit) => kind.renamed(unit, run - 1)), onVerified);
}

export async function readBatchResult<S extends RewriteService>(
  storage: Storage,
  { ticket }: SharedPlan<S>,
  batch: BatchRun,
): Promise<BatchResult<S>> {
  return deserialize(await readResult(storage, ticket, resultNameOf(batch))) as BatchResult<S>;
}

function resultNameOf({ number, run }: BatchRun): string {
  return `${number}-${run}`;
}
