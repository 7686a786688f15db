import type { Service, SettingsOf } from '@laketender/contracts/services/declarations';
import { ARCHIVAL_DRIVER } from './archival/driver.ts';
import { CLEANING_DRIVER } from './cleaning/driver.ts';
import { CLUSTERING_DRIVER } from './clustering/driver.ts';
import { COMPACTION_DRIVER } from './compaction/driver.ts';
import { runExpiry } from './expiry/run-expiry.ts';
import { runMetadataUpkeep } from './metadata-upkeep/run-metadata-upkeep.ts';
import { runRepair } from './repair/run-repair.ts';
import { RESTORE_DRIVER } from './restore/driver.ts';
import { ROLLBACK_DRIVER } from './rollback/driver.ts';
import { runDriver } from './run-driver.ts';
import { runSavepointCreation } from './savepoint/create-savepoint.ts';
import { runSavepointDeletion } from './savepoint/delete-savepoint.ts';
import type { Outcome } from './service/outcome.ts';
import type { RunOptions } from './service/run-options.ts';
import type { TableHandle } from './service/table-handle.ts';
import type { ServiceDriver } from './service-driver.ts';
import { runTrial } from './trial/run-trial.ts';

/** The function that runs each table service. */
const SERVICES = {
  compaction: driven(COMPACTION_DRIVER),
  clustering: driven(CLUSTERING_DRIVER),
  cleaning: driven(CLEANING_DRIVER),
  archival: driven(ARCHIVAL_DRIVER),
  rollback: driven(ROLLBACK_DRIVER),
  restore: driven(RESTORE_DRIVER),
  expiry: runExpiry,
  metadata: runMetadataUpkeep,
  savepoint: runSavepointCreation,
  'savepoint-deletion': runSavepointDeletion,
  trial: runTrial,
  repair: runRepair,
} satisfies { [S in Service]: ServiceFunction<RunOptions & SettingsOf<S>, unknown> };

type ServiceFunction<Options, Result> = (table: TableHandle, options: Options) => Promise<Result>;

export type OptionsOf<S extends Service> = Parameters<(typeof SERVICES)[S]>[1];
export type OutcomeOf<S extends Service> = Awaited<ReturnType<(typeof SERVICES)[S]>>;

/** Runs a table service. The command line and the worker both come through here. */
export function runService<S extends Service>(
  service: S,
  table: TableHandle,
  options: OptionsOf<S>,
): Promise<OutcomeOf<S>> {
  const services: { [Each in Service]: ServiceFunction<OptionsOf<Each>, OutcomeOf<Each>> } = SERVICES;
  return services[service](table, options);
}

function driven<Options extends RunOptions, Result extends Outcome, Steps, Checked>(
  driver: ServiceDriver<Options, Result, Steps, Checked>,
): ServiceFunction<Options, Result> {
  return (table, options) => runDriver(driver, table, options);
}
