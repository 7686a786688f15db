import { declarationOf, whyIdle, type Service } from '@laketender/contracts/services/declarations';
import type { OutcomeOf } from '@laketender/services/registry';
import type { RunOptions } from '@laketender/services/service/run-options';
import type { SparkPlan } from '@laketender/services/service/run-record';
import type { SparkReceipt } from '@laketender/services/service/spark-receipt';
import { openTableHandle } from '@laketender/services/service/table-handle';
import type { Command } from 'commander';
import { parseSize } from '../server/flags.ts';
import { engineOptionsOf, withEngineFlags, type EngineFlags } from './engine-flags.ts';
import { lockSpecOf, TABLE_PATH, withChangeOptions, type ChangeFlags } from './flags.ts';
import { printOutcome, type Wording } from './print-outcome.ts';
import { addSettingFlags } from './setting-flags.ts';
import { interruption } from './terminal.ts';
import { writerOf } from './writer-flags.ts';

export interface ServiceFlags extends ChangeFlags, EngineFlags {
  memory?: number;
}

/** The services whose outcome is plans and receipts. */
type PlannedService = Exclude<Service, 'trial'>;

export interface ServiceCommand<S extends PlannedService> {
  name: string;
  description: string;
  wording: Wording<NativePlanOf<OutcomeOf<S>>, Exclude<OutcomeOf<S>['receipts'][number], SparkReceipt>>;
}

type NativePlanOf<O extends { plans: unknown[] }> = Exclude<O['plans'][number], SparkPlan>;

/** Adds the command that runs a service on the table in its first argument. */
export function addServiceCommand<S extends PlannedService>(
  parent: Command,
  service: S,
  { name, description, wording }: ServiceCommand<S>,
): void {
  const command = parent.command(name).description(description).argument('<path>', TABLE_PATH);
  withChangeOptions(command).option(
    '--memory <size>',
    'memory for the whole command (default: 1GB)',
    parseSize,
  );
  const { engines, rewrites = false } = declarationOf(service);
  if (engines === 'either') withEngineFlags(command, { rewrites });
  const readSettings = addSettingFlags(command, service);
  command.action(async (path: string) => {
    const flags = command.opts<ServiceFlags>();
    const options = { ...readSettings(), ...runOptionsOf(flags) };
    const table = openTableHandle({
      location: path,
      lock: lockSpecOf(flags, command),
      writer: writerOf(flags),
    });
    // The registry loads the engine, which no other command and no --help should wait for.
    const { runService } = await import('@laketender/services/registry');
    await printOutcome(await runService(service, table, options), flags, wording, whyIdle(service, options));
  });
}

export function runOptionsOf(flags: Omit<ServiceFlags, 'lock'>): RunOptions {
  return {
    ...engineOptionsOf(flags),
    dryRun: flags.dryRun,
    memoryBytes: flags.memory,
    signal: interruption(),
    onProgress: (message) => console.error(message),
  };
}
