import type { TrialOptions, TrialReport, TrialResult } from '@laketender/services/trial/report';
import { Option, type Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { engineOptionsOf, withSparkFlags, type SparkFlags } from '../table/engine-flags.ts';
import { withSortFlags } from '../table/flags.ts';
import { repeated } from '../table/run-service.ts';
import { interruption, print, printJson } from '../table/terminal.ts';
import { counted, describeTotals } from '../table/words.ts';

interface TrialFlags
  extends SparkFlags, Pick<TrialOptions, 'service' | 'sortBy' | 'layout' | 'scratch' | 'index'> {
  maxSize?: number;
  partition?: string[];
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
    .argument('<path>', 'the table, which is only read')
    .addOption(
      new Option('--service <service>', 'what to try')
        .choices(['compaction', 'clustering'])
        .default('compaction'),
    );
  withSparkFlags(withSortFlags(command))
    .option('--max-size <size>', 'how much to copy, for each engine (default: 1GB)', parseSize)
    .option('--partition <path>', 'only this partition; can be repeated', repeated)
    .option(
      '--scratch <folder>',
      "where the copies go, under a path that Spark's executors see too (default: TMPDIR)",
    )
    .option('--index <type>', "the writers' hoodie.index.type")
    .option('--memory <size>', 'memory for the native engine (default: 1GB)', parseSize)
    .option('--json', 'print one JSON document')
    .action(async (path: string, flags: TrialFlags) => {
      const { service, sortBy, layout, scratch, index } = flags;
      if (service !== 'clustering' && (sortBy ?? layout))
        command.error('error: --sort-by and --layout go with --service clustering');
      const { trialTable } = await import('@laketender/services/trial/trial-table');
      const report = await trialTable(path, {
        ...{ service, sortBy, layout, scratch, index, spark: engineOptionsOf(flags).spark },
        ...{ maxBytes: flags.maxSize, partitions: flags.partition, memoryBytes: flags.memory },
        signal: interruption(),
        onProgress: (message) => console.error(message),
      });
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
