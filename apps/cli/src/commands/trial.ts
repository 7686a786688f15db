import { openTableHandle } from '@laketender/services/service/table-handle';
import type { TrialReport, TrialResult } from '@laketender/services/trial/report';
import type { Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { withSparkFlags, type SparkFlags } from '../table/engine-flags.ts';
import { runOptionsOf } from '../table/service-command.ts';
import { addSettingFlags } from '../table/setting-flags.ts';
import { print, printJson } from '../table/terminal.ts';
import { counted, describeTotals } from '../table/words.ts';
import { writerOf } from '../table/writer-flags.ts';

interface TrialFlags extends SparkFlags {
  index?: string;
  memory?: number;
  json?: boolean;
}

const KINDS = {
  'only-native': 'only native has it',
  'only-spark': 'only Spark has it',
  values: 'its values differ',
};

export function registerTrial(program: Command): void {
  const command = program
    .command('trial')
    .description(
      "run both engines on a copy of one plan's inputs, and compare their rows; exits with 1 if they differ",
    )
    .argument('<path>', 'the table, which is only read');
  const readSettings = addSettingFlags(command, 'trial');
  withSparkFlags(command)
    .option('--index <type>', "the writers' hoodie.index.type")
    .option('--memory <size>', 'memory for the native engine (default: 1GB)', parseSize)
    .option('--json', 'print one JSON document')
    .action(async (path: string, flags: TrialFlags) => {
      const options = { ...readSettings(), ...runOptionsOf(flags) };
      // A trial only reads the table, so it takes no lock.
      const table = openTableHandle({ location: path, lock: { provider: 'none' }, writer: writerOf(flags) });
      const { runService } = await import('@laketender/services/registry');
      const report = await runService('trial', table, options);
      await (flags.json ? printJson(report) : print(describe(report).map((line) => `${line}\n`)));
      if (report.status === 'different') process.exitCode = 1;
    });
}

function describe(report: TrialReport): string[] {
  if (report.status === 'nothing-to-do') return ['Nothing to try.', report.reason];
  const { service, inputs, native, spark, differingKeys, examples } = report;
  const result = ({ rows, checksum, wallMs, ...totals }: TrialResult): string =>
    `${counted(rows, 'row')}, checksum ${checksum} (${describeTotals(totals)}) in ${(wallMs / 1000).toFixed(1)} s`;
  return [
    differingKeys === 0
      ? 'Both engines gave the same rows.'
      : `The engines differ on ${counted(differingKeys, 'key')}.`,
    `  ${service} of ${counted(inputs.fileGroups, 'file group')} (${describeTotals(inputs)})` +
      (inputs.instant === null ? '' : `, from the pending plan ${inputs.instant}`),
    `  native    ${result(native)}`,
    `  spark     ${result(spark)}, with ${spark.bundle}`,
    ...examples.map(
      ({ partition, key, kind }) =>
        `  ${JSON.stringify(key)} in ${JSON.stringify(partition)}: ${KINDS[kind]}`,
    ),
  ];
}
