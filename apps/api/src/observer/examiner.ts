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

  /** A look that succeeds has read each completed instant, so only with `inFull` are they read again. */
  async examine(turn: Turn, inFull: boolean): Promise<void> {
    const chart = await this.store.examinations.chartOf(turn.id);
    if (!chart) return;
    const { findings, properties } = await this.watches
      .lookAt(turn, async ({ storage, signal }) => {
        const lock = chart.lock && (await this.roots.resolveLock(chart.lock));
        const given = { ...circumstancesOf(chart), lock, readableBefore: inFull ? '' : ALL_TIMES };
        const { symptoms, unchecked } = await format.examine(storage, CHEAP_CHECKS, given, signal);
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
