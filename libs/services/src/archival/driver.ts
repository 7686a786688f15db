import { retentionOf } from '../archiver/archive-timeline.ts';
import type { ArchivalRetention } from '../archiver/choose-instants.ts';
import { refuseUnverified } from '../service/unverified.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { nativeArchival } from './native.ts';
import { sparkArchival } from './spark.ts';
import type { ArchivalOptions, ArchivalOutcome, ArchivalSteps } from './steps.ts';

/** Moves a table's old instants to its archive. */
export const ARCHIVAL_DRIVER: ServiceDriver<
  ArchivalOptions,
  ArchivalOutcome,
  ArchivalSteps,
  ArchivalRetention
> = {
  service: 'archival',
  async check({ storage }, options) {
    const retention = retentionOf(options);
    await refuseUnverified(storage, 'archived');
    return retention;
  },
  steps: { native: nativeArchival, spark: sparkArchival },
  run: (_executor, steps, _options, retention) => steps.archive(retention),
};
