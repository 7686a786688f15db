import type { RunOptions, SparkSettings } from '@laketender/engine/run/options';
import type { SparkReceipt } from '@laketender/services/executor/on-engine';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseSize } from '../service/flags.ts';
import { counted, describeTotals } from './words.ts';

export interface SparkFlags {
  sparkMaster?: string;
  sparkJar?: string[];
  sparkConf?: Record<string, string>;
}

export interface EngineFlags extends SparkFlags {
  engine?: RunOptions['engine'];
  sparkAbove?: number;
  sparkVerify?: SparkSettings['verify'];
}

export function withEngineFlags(command: Command): Command {
  const engine = new Option('--engine <engine>', 'what runs the service').choices([
    'auto',
    'native',
    'spark',
  ]);
  withSparkFlags(command.addOption(engine.default('auto')));
  if (!['compact', 'cluster'].includes(command.name())) return command;
  const verify = new Option('--spark-verify <method>', "the most that is checked of Spark's files");
  return command
    .option('--spark-above <size>', 'auto sends a run that reads more to Spark (default: 100GB)', parseSize)
    .addOption(verify.choices(['merge', 'keys', 'footers']));
}

export function withSparkFlags(command: Command): Command {
  return command
    .option('--spark-master <url>', "as for spark-submit (default: that of Spark's configuration)")
    .option(
      '--spark-jar <jar>',
      "a jar beside Hudi's bundle; can be repeated",
      (jar, jars: string[] = []) => [...jars, jar],
    )
    .option('--spark-conf <key=value>', "a setting of Spark's or Hudi's; can be repeated", parseSetting);
}

export function engineOptionsOf(flags: EngineFlags): Pick<RunOptions, 'engine' | 'spark'> {
  const { engine, sparkMaster: master, sparkJar: jars, sparkConf: conf } = flags;
  return { engine, spark: { master, jars, conf, aboveBytes: flags.sparkAbove, verify: flags.sparkVerify } };
}

export function describeSparkReceipt(receipt: SparkReceipt): string[] {
  const { service, instant, verification, rows, checksum, removedInstants = [], spark } = receipt;
  const planner = receipt.plannedBy === 'writer' ? ", the writer's plan" : '';
  const proof = [
    `by ${verification.method}, ${verification.when.replace('-', ' the ')}`,
    ...(rows === undefined ? [] : [counted(rows, 'row')]),
    ...(checksum === undefined ? [] : [`checksum ${checksum}`]),
  ];
  return [
    `Spark ran the ${service}${instant === null ? '' : ` ${instant}`}${planner}`,
    `  files     ${describeTotals(receipt.before)} -> ${describeTotals(receipt.after)}`,
    ...(removedInstants.length > 0 ? [`  removed   ${counted(removedInstants.length, 'instant')}`] : []),
    `  verified  ${proof.join(', ')}`,
    ...(verification.limitedBy === undefined ? [] : [`            ${verification.limitedBy}`]),
    `  took      ${(receipt.wallMs / 1000).toFixed(1)} s, as ${spark.applicationId} on ${spark.master}`,
  ];
}

function parseSetting(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ''] = /^([^=\s]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('Give KEY=VALUE.');
  return { ...earlier, [key]: value };
}
