import type { Finding } from '@laketender/contracts';
import { circumstancesOf } from '@laketender/policy';
import { AT_ONCE, Store } from '@laketender/store';
import * as format from '@laketender/table-format';
import { TableRoots } from '@laketender/table-format';
import { Injectable } from '@nestjs/common';
import type { Turn } from './observations.ts';
import { Watches } from './watches.ts';

const CHEAP_CHECKS = format.FORMAT_CHECKS.filter(({ isCheap }) => isCheap);
/** After every instant time. */
const ALL_TIMES = '~';

/** Runs those of the doctor's rules that list no partition. */
@Injectable()
export class Examiner {
  constructor(
    private readonly store: Store,
    private readonly roots: TableRoots,
    private readonly watches: Watches,
  ) {}

  /** `reading` is that of the turn's look, if it made one. */
  async examine(turn: Turn, hasLookFailed: boolean, reading?: format.Reading): Promise<void> {
    const chart = await this.store.examinations.chartOf(turn.id);
    if (!chart) return;
    const { findings, properties } = await this.watches
      .lookAt(turn, async ({ storage, signal }) => {
        const lock = chart.lock && (await this.roots.resolveLock(chart.lock));
        const given = { ...circumstancesOf(chart), lock, ...settledBy(turn, hasLookFailed, chart.symptoms) };
        const { symptoms, unchecked } = await format.examine(storage, CHEAP_CHECKS, given, signal, reading);
        const standing = chart.symptoms.filter(({ rule }) => unchecked.some((each) => each.rule === rule));
        const findings: Finding[] = [...format.findingsOf(symptoms), ...standing];
        return { findings, properties: await format.soundPropertiesOf(storage) };
      })
      .catch((error: unknown) => {
        // Storage that does not answer is the look's to report.
        if (!(error instanceof format.LaketenderError)) throw error;
        return { findings: chart.symptoms, properties: null };
      });
    await this.store.examinations.keepSymptoms(turn.id, turn.startedAt, findings, properties);
    if (turn.examinedAt === null || JSON.stringify(findings) !== JSON.stringify(chart.symptoms))
      await this.store.db.table.updateMany({ where: { id: turn.id }, data: { nextDecisionAt: AT_ONCE } });
  }
}

/** A look that succeeds has read each completed instant. They are read again on request, or while one is unreadable. */
function settledBy({ examinedAt }: Turn, hasLookFailed: boolean, standing: Finding[]): format.Circumstances {
  const isAsked = examinedAt?.getTime() === AT_ONCE.getTime();
  if (hasLookFailed || isAsked || standing.some(({ rule }) => rule === 'unreadable-instant')) return {};
  return examinedAt === null ? { writesWereRead: true } : { readableBefore: ALL_TIMES };
}
