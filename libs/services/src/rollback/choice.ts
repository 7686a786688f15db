import { RefusedError, TableBusyError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { lateCommitsOf } from '@laketender/table-format/rollback/late-commits';
import type { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import {
  explainAbsence,
  pendingIngestionsOf,
  pendingRollbacksOf,
  rollbackTargetAt,
  type RollbackTarget,
} from '@laketender/table-format/rollback/targets';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { isInstantTime } from '@laketender/table-format/timeline/instant-time';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import type { RunOptions } from '../service/run-options.ts';

export type RollbackOptions = RunOptions & SettingsOf<'rollback'>;

export interface RollbackChoice {
  /** In the order in which to roll them back. */
  targets: RollbackTarget[];
  /** Sentences that say which instants are left alone, or would be waited for. */
  notes: string[];
}

export type Verdict =
  | { is: 'due'; target: RollbackTarget }
  | { is: 'early'; target: RollbackTarget; why: string }
  | { is: 'spared'; why: string; needsForce?: true };

/**
 * Chooses the instants to roll back, for either engine. Unless this is a dry run, it waits for instants whose
 * writers may still be running. It refuses a named instant that must not be rolled back, and writes nothing.
 */
export async function chooseRollbacks(
  opened: HudiTable,
  watch: LivenessWatch,
  options: RollbackOptions,
): Promise<RollbackChoice> {
  const choice: RollbackChoice = { targets: [], notes: [] };
  let refusal: string | undefined;
  for (const time of await candidatesOf(opened, options)) {
    const verdict = options.dryRun
      ? await judge(opened, time, watch, options)
      : await awaitVerdict(opened, time, watch, options);
    if (verdict.is !== 'spared') choice.targets.push(verdict.target);
    if (verdict.is === 'spared') choice.notes.push(verdict.why);
    if (verdict.is === 'spared' && verdict.needsForce) refusal ??= verdict.why;
    if (verdict.is === 'early') choice.notes.push(`${time} would be waited for, since ${verdict.why}.`);
  }
  if (refusal !== undefined && choice.targets.length === 0)
    throw new TableBusyError(`${opened.storage.location}: ${refusal}`);
  return choice;
}

export async function awaitVerdict(
  opened: HudiTable,
  time: string,
  watch: LivenessWatch,
  options: RollbackOptions,
): Promise<Exclude<Verdict, { is: 'early' }>> {
  let announced: string | undefined;
  for (;;) {
    const verdict = await judge(await reloadTable(opened), time, watch, options);
    if (verdict.is !== 'early') return verdict;
    if (verdict.why !== announced) options.onProgress?.(`Waiting to roll back ${time}, since ${verdict.why}`);
    announced = verdict.why;
    await watch.pause();
  }
}

/**
 * Decides whether an instant can be rolled back now. If it must not be, this throws when the caller named the
 * instant, and otherwise returns a `spared` verdict.
 */
export async function judge(
  table: HudiTable,
  time: string,
  watch: LivenessWatch,
  options: RollbackOptions,
): Promise<Verdict> {
  const isNamed = options.instant !== undefined;
  const spare = (why: string, Refusal = RefusedError): Verdict & { is: 'spared' } => {
    if (isNamed) throw new Refusal(`${table.storage.location}: ${why}`);
    return { is: 'spared', why };
  };
  const target = await rollbackTargetAt(table, time);
  if (!target) return { is: 'spared', why: isNamed ? await explainAbsence(table, time) : `${time} is gone.` };
  const { kind, instant, rollback } = target;
  if (instant?.state === 'completed') {
    const stale = rollback ? `, though the rollback ${rollback.instant.time} names it` : '';
    return spare(
      `${time} has completed${stale}. To undo a completed write, restore a savepoint from before it.`,
    );
  }
  if (!rollback && options.pendingOnly) return { is: 'spared', why: `No rollback of ${time} is pending.` };
  if (!rollback && kind === 'compaction' && instant?.state === 'requested') {
    return { is: 'spared', why: `The compaction ${time} is only planned, and a compaction keeps its plan.` };
  }
  const liveness = await watch.livenessOf(table, target);
  if (liveness.state === 'alive') return spare(`${time} is still at work: ${liveness.why}.`, TableBusyError);
  const isGivenUp = await watch.isGivenUp(table, target);
  if (!isNamed && !rollback && liveness.state !== 'dead') {
    if (!isGivenUp) {
      return spare(
        `${time} has no heartbeat, and no later write shows that its writer has given it up, so it may be at work. ` +
          'If it has failed, name it or add --force.',
      );
    }
    if (liveness.state === 'undecided') return spare(`${time} may be at work: ${liveness.why}.`);
  }
  if (
    !isGivenUp &&
    !options.force &&
    (await writerProfileOf(table, { writer: table.writer })).engine === 'flink'
  ) {
    const why =
      `Flink writes this table, and may commit ${time} again when its job restarts: no later write shows that ` +
      'the job has gone on. If that job will not be resumed from its state, add --force.';
    return { ...spare(why, TableBusyError), needsForce: true };
  }
  return liveness.state === 'undecided' ? { is: 'early', target, why: liveness.why } : { is: 'due', target };
}

/**
 * Returns the instant times to consider. A time is listed once for each of its unfinished rollbacks, since
 * writers can plan several. Times with such a rollback come last: on table version 6, a later failed write's
 * block in the metadata table would hide their blocks.
 */
async function candidatesOf(table: HudiTable, { instant, pendingOnly }: RollbackOptions): Promise<string[]> {
  if (instant !== undefined && !isInstantTime(instant)) {
    throw new RefusedError(`${JSON.stringify(instant)} is not an instant time, such as 20240131120000000.`);
  }
  const planned = (await pendingRollbacksOf(table)).map(({ target }) => target.commitTime);
  if (instant !== undefined)
    return planned.includes(instant) ? planned.filter((time) => time === instant) : [instant];
  const failed = pendingOnly
    ? []
    : [
        ...(await lateCommitsOf(table, await openMetadataTable(table))),
        ...(await pendingIngestionsOf(table)),
      ];
  return [...failed.filter((time) => !planned.includes(time)), ...planned];
}
