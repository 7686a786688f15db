import { readFile } from 'node:fs/promises';
import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { DiagnosisOptions } from '@laketender/services/doctor/diagnose';
import type { RepairPlan, RepairReceipt } from '@laketender/services/repair/run-repair';
import { openReadHandle, openTableHandle } from '@laketender/services/service/table-handle';
import { StorageError } from '@laketender/storage/storage-error';
import type { Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { lockSpecOf, TABLE_PATH, withChangeOptions } from '../table/flags.ts';
import { printOutcome, type Wording } from '../table/print-outcome.ts';
import { runOptionsOf, type ServiceFlags } from '../table/service-command.ts';
import { addSettingFlags } from '../table/setting-flags.ts';
import { interruption, printJson } from '../table/terminal.ts';
import { atLeast, parseInstant } from '../table/value-parsers.ts';
import { describeCost, describeTotals } from '../table/words.ts';
import { writerOf } from '../table/writer-flags.ts';

interface DoctorFlags extends Omit<ServiceFlags, 'lock'> {
  lock?: string;
  fix?: string;
  keepCommits?: number;
  keepHours?: number;
  keepMax?: number;
  keepFrom?: string;
  longestQuery?: number;
  freshness?: number;
  targetFileSize?: number;
  maxMerge?: number;
  properties?: string;
}

export function registerDoctor(program: Command): void {
  const command = program
    .command('doctor')
    .description("print what is wrong with a table as JSON, or repair one rule's findings")
    .argument('<path>', TABLE_PATH);
  const readRepairSettings = addSettingFlags(command, 'repair');
  // Without --fix, the doctor only diagnoses.
  for (const option of command.options) option.makeOptionMandatory(false);
  withChangeOptions(command, { needsLock: false })
    .option('--keep-commits <count>', "the cleaner's policy (default: that of the last clean)", atLeast(1))
    .option('--keep-hours <hours>', 'the same, by hours', atLeast(0))
    .option('--keep-max <count>', 'the most writes that archival leaves (default: 30)', atLeast(3))
    .option('--keep-from <instant>', "a consumer's checkpoint", parseInstant)
    .option('--longest-query <hours>', 'how long a query can run', atLeast(1))
    .option('--freshness <hours>', 'how long a log may wait for compaction (default: 6)', atLeast(0))
    .option('--target-file-size <size>', 'what base files should have (default: 120MB)', parseSize)
    .option(
      '--max-merge <size>',
      'how much to read for counting rows or comparing keys (default: 1GB)',
      parseSize,
    )
    .option('--properties <file>', 'a saved copy of hoodie.properties, for --fix bad-properties')
    .option('--memory <size>', 'memory for the whole command (default: 1GB)', parseSize)
    .action(async (path: string, flags: DoctorFlags) => {
      await (flags.fix === undefined
        ? diagnose(path, flags, command)
        : repair(path, readRepairSettings(), flags, command));
    });
}

async function diagnose(path: string, flags: DoctorFlags, command: Command): Promise<void> {
  const { runDiagnosis } = await import('@laketender/services/doctor/diagnose');
  const table = openReadHandle({ location: path, writer: writerOf(flags) });
  const given = {
    ...(await diagnosticInputOf(flags)),
    lock: declaredLock(flags, command),
    signal: interruption(),
  };
  const { findings, unchecked } = await runDiagnosis(table, given);
  // Imported here because it loads all the contracts, which would slow the start of every other command.
  const { scoreOf } = await import('@laketender/policy/score');
  await printJson({ score: scoreOf(findings), findings, unchecked });
}

async function repair(
  path: string,
  settings: SettingsOf<'repair'>,
  flags: DoctorFlags,
  command: Command,
): Promise<void> {
  const { lock = command.error("error: --fix needs the writers' lock, as --lock <provider>") } = flags;
  const options = { ...(await diagnosticInputOf(flags)), ...runOptionsOf(flags), ...settings };
  const table = openTableHandle({
    location: path,
    lock: lockSpecOf({ ...flags, lock }, command),
    writer: writerOf(flags),
  });
  const { runService } = await import('@laketender/services/registry');
  await printOutcome(await runService('repair', table, options), flags, WORDING);
}

/**
 * Returns the declared lock. The doctor reports an unsupported provider as a finding, and does not refuse.
 */
function declaredLock(flags: DoctorFlags, command: Command): DiagnosisOptions['lock'] {
  const { lock } = flags;
  if (lock === undefined) return undefined;
  try {
    return lockSpecOf({ ...flags, lock }, command);
  } catch (error) {
    if (error instanceof RefusedError) return { provider: lock };
    throw error;
  }
}

async function diagnosticInputOf(flags: DoctorFlags): Promise<Omit<DiagnosisOptions, 'lock'>> {
  const { keepCommits, keepHours, keepMax, keepFrom, properties } = flags;
  return {
    keepCommits,
    keepHours,
    keepMax,
    memoryBytes: flags.memory,
    maxMergeBytes: flags.maxMerge,
    longestQueryHours: flags.longestQuery,
    freshnessHours: flags.freshness,
    targetFileBytes: flags.targetFileSize,
    checkpoints: keepFrom === undefined ? [] : [{ name: 'of --keep-from', instant: keepFrom }],
    savedProperties:
      properties &&
      (await readFile(properties, 'latin1').catch((error: unknown) =>
        Promise.reject(new StorageError('read', properties, error)),
      )),
  };
}

const WORDING: Wording<RepairPlan, RepairReceipt> = {
  nothing: 'Nothing was repaired.',
  plan: ({ action, ...totals }) => [
    `Would ${action.charAt(0).toLowerCase()}${action.slice(1)}${totals.files > 0 ? ` (${describeTotals(totals)})` : ''}`,
  ],
  receipt: (receipt) => [
    receipt.verified
      ? `Repaired ${receipt.rule}`
      : `Repaired a part of ${receipt.rule}. Run the doctor again to see the rest`,
    ...receipt.actions.map((action) => `  done      ${action}`),
    ...(receipt.keptIn === null ? [] : [`  kept      ${describeTotals(receipt.after)} in ${receipt.keptIn}`]),
    `  took      ${describeCost(receipt)}`,
  ],
};
