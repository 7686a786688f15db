import type { RunOptions, SparkSettings } from '@laketender/services/service/run-options';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { repeated } from './value-parsers.ts';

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

export function withEngineFlags(command: Command, { rewrites }: { rewrites: boolean }): Command {
  const engine = new Option('--engine <engine>', 'what runs the service').choices([
    'auto',
    'native',
    'spark',
  ]);
  withSparkFlags(command.addOption(engine.default('auto')));
  if (!rewrites) return command;
  const verify = new Option('--spark-verify <method>', "the most that is checked of Spark's files");
  return command
    .option('--spark-above <size>', 'auto sends a run that reads more to Spark (default: 100GB)', parseSize)
    .addOption(verify.choices(['merge', 'keys', 'footers']));
}

export function withSparkFlags(command: Command): Command {
  return command
    .option('--spark-master <url>', "as for spark-submit (default: that of Spark's configuration)")
    .option('--spark-jar <jar>', "a jar beside Hudi's bundle; can be repeated", repeated)
    .option('--spark-conf <key=value>', "a setting of Spark's or Hudi's; can be repeated", parseSetting);
}

export function engineOptionsOf(flags: EngineFlags): Pick<RunOptions, 'engine' | 'spark'> {
  const { engine, sparkMaster: master, sparkJar: jars, sparkConf: conf } = flags;
  return { engine, spark: { master, jars, conf, aboveBytes: flags.sparkAbove, verify: flags.sparkVerify } };
}

function parseSetting(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ''] = /^([^=\s]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined) throw new InvalidArgumentError('Give KEY=VALUE.');
  return { ...earlier, [key]: value };
}
