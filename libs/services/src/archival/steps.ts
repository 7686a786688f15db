import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { ArchivalRetention } from '../archiver/choose-instants.ts';
import type { UpkeepPlan, UpkeepReceipt } from '../metadata-upkeep/receipt.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { DrivenOutcome } from '../service/run-record.ts';

export type ArchivalOptions = RunOptions & SettingsOf<'archival'>;
export type ArchivalOutcome = DrivenOutcome<UpkeepPlan, UpkeepReceipt>;

/**
 * What differs between the engines in an archival. Both choose the instants with the archiver, but the native
 * engine moves them in batches, between the steps of the metadata table's upkeep, and Hudi moves them at once.
 */
export interface ArchivalSteps {
  /** Chooses the instants without the lock, which is all that a dry run does. Then chooses again under the lock, and archives. */
  archive(retention: ArchivalRetention): Promise<ArchivalOutcome>;
}
