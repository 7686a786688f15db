import { HeldError } from '@laketender/common/errors';
import type { Service } from '@laketender/contracts/services/declarations';
import { cleansOf } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { readingOf } from './reading.ts';
import { damagedFile, unownedFiles } from './rules/damaged-file.ts';
import { metadataDrift } from './rules/metadata-drift.ts';
import { replacedFilesReturned, replacedLogsReturned } from './rules/replaced-files-remain.ts';
import { overtakenPlan, unsafePlan } from './rules/unsafe-plan.ts';
import { versionTrouble } from './rules/version-trouble.ts';
import { runChecks } from './run-checks.ts';
import type { Check } from './violation.ts';

/**
 * The checks that each service runs before it starts. A rewrite finds damaged inputs and unsafe plans by
 * itself.
 */
const CHECKS_BEFORE = {
  compaction: [versionTrouble, metadataDrift, replacedLogsReturned],
  clustering: [versionTrouble, unownedFiles, metadataDrift, replacedFilesReturned],
  cleaning: [versionTrouble, damagedFile, metadataDrift],
  archival: [versionTrouble, damagedFile, unownedFiles, metadataDrift],
  expiry: [versionTrouble, metadataDrift],
} satisfies Record<string, Check[]>;

type HeldService = keyof typeof CHECKS_BEFORE;

export function isHeldService(service: Service): service is HeldService {
  return service in CHECKS_BEFORE;
}

/** The checks whose findings can be the cause of another rule's findings, or can block their repair. */
export const ROOT_CAUSE_CHECKS: Check[] = [
  versionTrouble,
  damagedFile,
  unownedFiles,
  metadataDrift,
  overtakenPlan,
  unsafePlan,
  replacedFilesReturned,
];

export interface HoldOptions {
  /** The only partitions that the service changes. */
  partitions?: string[] | undefined;
  pendingOnly?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

/**
 * Refuses a service that would make a finding of the doctor worse or permanent. Writes nothing. A check that
 * cannot run does not block the service, which will meet the same fault and report it.
 */
export async function refuseHeldService(
  table: HudiTable,
  service: HeldService,
  { partitions, pendingOnly, signal }: HoldOptions,
): Promise<void> {
  // A metadata table is rebuilt only once no clean is pending.
  const checks = CHECKS_BEFORE[service].filter(
    (check) => !(check === metadataDrift && service === 'cleaning' && pendingOnly),
  );
  const { storage, timezone, writer } = table;
  const input = { timezone, writer, partitions, wholeBeforeMs: await wholeBeforeMs(table, service) };
  const { violations, effects } = await runChecks(storage, checks, input, signal, readingOf(table));
  const held =
    violations.find(({ holds }) => holds?.includes(service)) ??
    effects.find(({ violation }) => violation.holds?.includes(service))?.of;
  if (!held) return;
  const { check, summary, evidence, remedy, fix } = held;
  throw new HeldError(
    `${storage.location}: the ${service} is held by the finding ${check.rule}. ${summary} ${evidence} ` +
      (fix ? `Repair it first, with doctor --fix ${check.rule}.` : remedy),
  );
}

/**
 * Returns the time before which data files need no damage check. Only a clean removes a damaged file's older
 * copy, and each clean has checked the footers of the files that existed before it.
 */
async function wholeBeforeMs(table: HudiTable, service: HeldService): Promise<number> {
  if (service !== 'cleaning') return Infinity;
  const last = cleansOf(table).findLast(({ state }) => state === 'completed');
  const requested = last && (await table.storage.stat(table.timeline.pathOf(last, 'requested')));
  return requested?.modifiedMs ?? -Infinity;
}
