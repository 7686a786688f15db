import { LaketenderError } from '@laketender/common/errors';
import type { Finding } from '@laketender/contracts/decisions';
import { circumstancesOf } from '@laketender/policy/doctor';
import { TableRoots } from '@laketender/security/table-roots';
import type { DiagnosticInput } from '@laketender/services/doctor/diagnostic-context';
import { FORMAT_CHECKS } from '@laketender/services/doctor/format-checks';
import type { Reading } from '@laketender/services/doctor/reading';
import { soundPropertiesOf } from '@laketender/services/doctor/rules/bad-properties';
import { runChecks, findingsOf } from '@laketender/services/doctor/run-checks';
import { AT_ONCE } from '@laketender/store/clock';
import { Store } from '@laketender/store/store';
import { Injectable } from '@nestjs/common';
import type { Turn } from './observations.ts';
import { Watches } from './watches.ts';

const QUICK_CHECKS = FORMAT_CHECKS.filter(({ isQuick }) => isQuick);
/** Sorts after every instant time. */
const ALL_TIMES = '~';

/** Runs the quick check: those of the doctor's rules that list no partition. */
@Injectable()
export class QuickChecker {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly watches: Watches,
  ) {}

  /**
   * Runs the quick check on a table. `reading` is what this turn's observation read, if it read the table.
   */
  async examine(turn: Turn, hasObservationFailed: boolean, reading?: Reading): Promise<void> {
    const input = await this.store.examinations.diagnosticInputOf(turn.id);
    if (!input) return;
    const { findings, properties } = await this.watches
      .withWatch(turn, async ({ storage, signal }) => {
        const lock = input.lock && (await this.roots.resolveLock(input.lock));
        const given = {
          ...circumstancesOf(input),
          lock,
          ...settledBy(turn, hasObservationFailed, input.symptoms),
        };
        const { violations, unchecked } = await runChecks(storage, QUICK_CHECKS, given, signal, reading);
        const standing = input.symptoms.filter(({ rule }) => unchecked.some((each) => each.rule === rule));
        const findings: Finding[] = [...findingsOf(violations), ...standing];
        return { findings, properties: await soundPropertiesOf(storage) };
      })
      .catch((error: unknown) => {
        // Unresponsive storage is reported by the observation, so the previous findings are kept here.
        if (!(error instanceof LaketenderError)) throw error;
        return { findings: input.symptoms, properties: null };
      });
    await this.store.examinations.saveQuickCheck(turn.id, turn.startedAt, findings, properties);
    if (turn.examinedAt === null || JSON.stringify(findings) !== JSON.stringify(input.symptoms))
      await this.store.db.table.updateMany({ where: { id: turn.id }, data: { nextDecisionAt: AT_ONCE } });
  }
}

/**
 * Returns which instants the quick check need not read, since a successful observation has read each
 * completed one. All are read again on request, after a failed observation, or while one is unreadable.
 */
function settledBy(
  { examinedAt }: Turn,
  hasObservationFailed: boolean,
  standing: Finding[],
): DiagnosticInput {
  const isAsked = examinedAt?.getTime() === AT_ONCE.getTime();
  if (hasObservationFailed || isAsked || standing.some(({ rule }) => rule === 'unreadable-instant'))
    return {};
  return examinedAt === null ? { writesWereRead: true } : { readableBefore: ALL_TIMES };
}
