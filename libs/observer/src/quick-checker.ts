import { LaketenderError } from '@laketender/common/errors';
import type { Finding } from '@laketender/contracts/decisions';
import { circumstancesOf } from '@laketender/policy/doctor';
import { TableRoots } from '@laketender/security/table-roots';
import type { DiagnosticInput } from '@laketender/services/doctor/diagnostic-context';
import { FORMAT_CHECKS } from '@laketender/services/doctor/format-checks';
import type { Reading } from '@laketender/services/doctor/reading';
import { soundPropertiesOf } from '@laketender/services/doctor/rules/bad-properties';
import { findingsOf, runChecks } from '@laketender/services/doctor/run-checks';
import type { ClaimedObservation } from '@laketender/store/repositories/observation-repository';
import { Store } from '@laketender/store/store';
import { Watches } from './watches.ts';

const QUICK_CHECKS = FORMAT_CHECKS.filter(({ isQuick }) => isQuick);
/** Sorts after every instant time. */
const ALL_TIMES = '~';

/** Runs the quick check: those of the doctor's rules that list no partition. */

export class QuickChecker {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly watches: Watches,
  ) {}

  /** Runs the quick check on a table. `reading` is what the table's observation read, if it read the table. */
  async check(
    table: ClaimedObservation,
    {
      reading,
      hasObservationFailed = false,
    }: { reading?: Reading | undefined; hasObservationFailed?: boolean },
    stopping: AbortSignal,
  ): Promise<void> {
    const input = await this.store.diagnoses.diagnosticInputOf(table.id);
    if (!input) return;
    const { findings, properties } = await this.watches
      .withWatch(
        table,
        async ({ storage, signal }) => {
          const lock = input.lock && (await this.roots.resolveLock(input.lock));
          const given = {
            ...circumstancesOf(input),
            lock,
            ...settledBy(table, hasObservationFailed, input.quickFindings),
          };
          const { violations, unchecked } = await runChecks(storage, QUICK_CHECKS, given, signal, reading);
          const standing = input.quickFindings.filter(({ rule }) =>
            unchecked.some((each) => each.rule === rule),
          );
          const findings: Finding[] = [...findingsOf(violations), ...standing];
          return { findings, properties: await soundPropertiesOf(storage) };
        },
        stopping,
      )
      .catch((error: unknown) => {
        // Unresponsive storage is reported by the observation, so the previous findings are kept here.
        if (!(error instanceof LaketenderError)) throw error;
        return { findings: input.quickFindings, properties: null };
      });
    if (stopping.aborted) return;
    await this.store.diagnoses.saveQuickCheck(table, findings, properties);
    if (table.quickCheckAt === null || JSON.stringify(findings) !== JSON.stringify(input.quickFindings))
      await this.store.schedules.requestDecision(table.id);
  }
}

/**
 * Returns which instants the quick check need not read, since a successful observation has read each
 * completed one. All are read again on request, after a failed observation, or while one is unreadable.
 */
function settledBy(
  { quickCheckAt, isRereadRequested }: ClaimedObservation,
  hasObservationFailed: boolean,
  standing: Finding[],
): DiagnosticInput {
  if (hasObservationFailed || isRereadRequested || standing.some(({ rule }) => rule === 'unreadable-instant'))
    return {};
  return quickCheckAt === null ? { writesWereRead: true } : { readableBefore: ALL_TIMES };
}
