import type { RunOptions, SparkReceipt } from '@laketender/engine';
import { Option, type Command } from 'commander';

export interface EngineFlags {
  engine?: 'auto' | 'native' | 'spark';
}

export function withEngineFlags(command: Command): Command {
  return command.addOption(
    new Option('--engine <engine>', 'what runs the service')
      .choices(['auto', 'native', 'spark'])
      .default('auto'),
  );
}

export function engineOptionsOf({ engine }: EngineFlags): Pick<RunOptions, 'engine' | 'spark'> {
  return { engine };
}

export function describeSparkReceipt({ service, instant }: SparkReceipt): string[] {
  return [`Spark ran the ${service} ${instant ?? ''}`];
}
