import { basename } from 'node:path';
import { LaketenderError, RefusedError } from '@laketender/common/errors';
import type { SparkService } from '@laketender/contracts/services/declarations';
import { isOlderVersion } from '@laketender/contracts/table-features';
import { DEFAULT_TIMING, type Timing } from '@laketender/locks/timing';
import { storageProviderOf } from '@laketender/storage/location';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { executionOn, type Execution } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import type { RunOptions, SparkSettings } from '../service/run-options.ts';
import type { SparkApplication } from '../service/spark-receipt.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import { Driver, type Step } from './driver-process.ts';
import { guardsFor, guardsForBundle, type HudiOptions } from './guards.ts';
import { findInstallation, type Installation } from './installation.ts';
import { redactorFor } from './secrets.ts';
import { submissionFor, type Submission } from './submission.ts';
import { refuseForbidden, withUserOptions } from './user-options.ts';
import { jvmZoneFor, refuseSlowClock } from './writers-zone.ts';

interface Description extends Omit<SparkApplication, 'bundle'> {
  /** The newest table version that the bundle knows. Null if Spark has no Hudi bundle. */
  tableVersion: number | null;
  missingClasses: string[];
  ambientKeys: string[];
}

const UNCANCELLED = new AbortController().signal;

/** Opens the executor that runs a service with Hudi's own code. We plan, hold the lock and verify, and Hudi executes and commits. */
export async function openSparkExecutor(
  handle: TableHandle,
  service: SparkService,
  options: RunOptions,
): Promise<SparkJob> {
  const job = await SparkJob.prepare(handle, service, options);
  refuseSlowClock(job.table, (await job.execution()).session.clock);
  return job;
}

/** One run of one service on Spark. Spark starts only once there is work for it. */
export class SparkJob implements Executor {
  readonly engine = 'spark';
  readonly handle: TableHandle;
  readonly table: HudiTable;
  readonly service: SparkService;
  readonly settings: SparkSettings;
  private readonly opened: Execution;
  private readonly timing: Timing;
  private readonly installation: Installation;
  private readonly submission: Submission;
  private bundleGuards: HudiOptions = {};
  private driver: Driver | undefined;
  private application: SparkApplication | undefined;

  private constructor(
    handle: TableHandle,
    execution: Execution,
    service: SparkService,
    { installation, submission }: { installation: Installation; submission: Submission },
    options: RunOptions,
  ) {
    this.handle = handle;
    this.table = execution.table;
    this.opened = execution;
    this.service = service;
    this.settings = options.spark ?? {};
    this.timing = { ...DEFAULT_TIMING, ...options.timing };
    this.installation = installation;
    this.submission = submission;
  }

  /** Makes every check that needs no Spark, and writes nothing. The caller must `stop` the job. */
  static async prepare(handle: TableHandle, service: SparkService, options: RunOptions): Promise<SparkJob> {
    const installation = await findInstallation(options.spark);
    const table = await openTableOf(handle, { forHudi: true, isRestoring: service === 'restore' });
    await storageProviderOf(table.storage.location).hadoop.checkWritable?.(table.storage.location);
    withUserOptions(await guardsFor(table), installation.conf);
    const name = `Laketender: ${service} of ${table.config.name}`;
    const submission = await submissionFor(installation, table.storage.location, name);
    const execution = await executionOn(table, handle, options);
    return new SparkJob(handle, execution, service, { installation, submission }, options);
  }

  execution(): Promise<Execution> {
    return Promise.resolve(this.opened);
  }

  /** Starts Spark, unless it is running, and refuses a Spark that cannot serve this table. */
  async start(): Promise<SparkApplication> {
    if (this.application) return this.application;
    const { table, session, signal, onProgress } = this.opened;
    const { secretConf, variables } = this.submission;
    const redact = redactorFor(this.installation.conf, process.env, secretConf, variables);
    onProgress(`Starting Spark for the ${this.service}`);
    const zone = jvmZoneFor(table, session.clock);
    this.driver = await Driver.start(this.submission, {
      zone,
      timing: this.timing,
      redact,
      onProgress,
      signal,
    });
    const classes = classesFor(table);
    const found = await this.run<Description>('describe', { classes: Object.keys(classes) });
    const bundle = basename(this.installation.bundle).replace(/\?.*/, '');
    refuseUnfit(table, found, bundle, classes);
    this.bundleGuards = guardsForBundle(found.tableVersion ?? table.config.version);
    const { applicationId, master, version } = found;
    return (this.application = { applicationId, master: redact(master), version, bundle });
  }

  /** Also opens Hudi's first client, which is slow to load. */
  async startForLockedWork(): Promise<void> {
    await this.start();
    await this.open();
  }

  /**
   * Opens a Hudi client for the table as it now is. `settings` are the service's own, and override all
   * others.
   */
  async open(settings: HudiOptions = {}): Promise<void> {
    const table = await reloadTable(this.table);
    const options = {
      ...withUserOptions({ ...(await guardsFor(table)), ...this.bundleGuards }, this.installation.conf),
      ...settings,
    };
    const { location } = table.storage;
    await this.run('open', {
      path: storageProviderOf(location).hadoop.urlOf(location),
      options,
    });
  }

  /** Runs a step that commits nothing, so a cancellation can end it at once. */
  run<T = null>(step: string, values: Step['arguments'] = {}, signal?: AbortSignal): Promise<T> {
    if (!this.driver) throw new LaketenderError(`Spark was asked to ${step} before it had started.`);
    return this.driver.run<T>(`run the ${this.service}`, { step, arguments: values }, signal);
  }

  /** Runs a step for which the caller holds the lock. Once begun, the step is not cancelled. */
  async runToEnd(step: string, values: Step['arguments'] = {}): Promise<void> {
    await this.run(step, values, UNCANCELLED);
  }

  /** Shuts Spark down gracefully, if it was started. */
  async stop(): Promise<void> {
    await this.driver?.stop();
  }

  /** Ends Spark at once, whatever it is doing. */
  async kill(): Promise<void> {
    await this.driver?.kill();
  }
}

function classesFor({ storage, config }: HudiTable): Record<string, string> {
  const payload = config.properties.get('hoodie.compaction.payload.class')?.trim();
  return {
    ...(payload && { [payload]: "It is the table's payload class: give its jar with --spark-jar." }),
    ...storageProviderOf(storage.location).hadoop.classes,
  };
}

function refuseUnfit(
  { storage, config }: HudiTable,
  found: Description,
  bundle: string,
  classes: Record<string, string>,
): void {
  if (found.tableVersion === null) {
    throw new RefusedError(`HUDI_SPARK_BUNDLE names ${bundle}, which is not a Spark bundle of Hudi.`);
  }
  if (isOlderVersion(found.tableVersion, config.version)) {
    throw new RefusedError(
      `${storage.location} is at table version ${config.version}, but ${bundle} knows none after ` +
        `${found.tableVersion}. Set HUDI_SPARK_BUNDLE to the bundle of the writers' release.`,
    );
  }
  const [missing] = found.missingClasses;
  if (missing !== undefined) throw new RefusedError(`Spark lacks the class ${missing}. ${classes[missing]}`);
  refuseForbidden(found.ambientKeys, 'Remove it from spark-defaults.conf or hudi-defaults.conf.');
}
