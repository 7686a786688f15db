import type { Facts } from '@laketender/contracts/facts';
import type { WriterSettings, WriterSettingsQuery } from '@laketender/contracts/onboarding';
import { featuresOf } from '@laketender/contracts/table-features';
import type { WriterEngine, WriterProfile } from '@laketender/contracts/writer-profile';
import { compactionPlannerOf, planNeedsGap } from '../planner.ts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { lockNotesOf, lockSettingsOf, RETRY_SETTINGS, type SharedLock } from './lock-settings.ts';
import { serviceOwnershipOf, type ServiceOwnership } from './service-ownership.ts';
import { serviceSettingsOf } from './service-settings.ts';
import * as names from './setting-names.ts';

/**
 * The identifier that Hudi records for a stream that sets none. With it, such a stream still skips the
 * batches that it committed before a restart.
 */
const DEFAULT_STREAM_IDENTIFIER = 'default_single_writer';
const BUCKET_CONFLICTS =
  'org.apache.hudi.client.transaction.BucketIndexConcurrentFileWritesConflictResolutionStrategy';

/** Returns the settings that the table's writers need in order to run safely beside Laketender's services. */
export function writerSettingsFor(
  situation: Situation,
  lock: SharedLock,
  choice: WriterSettingsQuery,
): WriterSettings {
  const { facts } = situation;
  const writer = writerProfileAs(situation, choice.engine);
  const { engine } = writer;
  const planner = choice.planner ?? compactionPlannerOf(situation, writer);
  const ownership = serviceOwnershipOf(situation, writer, planner);
  const settings = settingsOf(situation, lock, writer, ownership);
  const flags = engine === 'streamer' && ownership.isOurs('compaction') ? [names.DISABLE_COMPACTION] : [];
  return {
    planner,
    engine,
    writer,
    settings,
    flags,
    text: textOf(engine, settings, flags),
    alterTable: alterTableSqlOf(situation, lock, ownership),
    notes: [
      ...choiceNotes(situation, writer, planner),
      ...serviceNotes(ownership),
      ...engineNotes(facts, writer),
      ...lockNotesOf(lock),
    ],
  };
}

function settingsOf(
  { facts, settings }: Situation,
  lock: SharedLock,
  writer: WriterProfile,
  ownership: ServiceOwnership,
): Record<string, string> {
  const { engine } = writer;
  return {
    ...concurrencySettingsOf(facts, writer),
    ...heartbeatSettingsOf(facts, writer),
    ...lockSettingsOf(lock, engine),
    ...RETRY_SETTINGS,
    [names.TABLE_VERSION]: String(facts.tableVersion),
    [names.AUTO_UPGRADE]: 'false',
    ...(featuresOf(facts.tableVersion).metadataTable.hasStreamingWrites &&
      engine !== 'flink' && { [names.STREAMING_METADATA]: 'false' }),
    ...indexSettingsOf(writer),
    ...(engine === 'spark-streaming' && streamSettingsOf(facts)),
    ...serviceSettingsOf(engine, ownership, settings.compaction.deltaCommits),
  };
}

/**
 * Returns the `SET` statements for a Spark SQL session that runs ALTER TABLE. Under schema-on-read, Hudi 1.x
 * does not record the schema that the statement began with, and so mistakes the statement's own change for a
 * conflict. Only that session switches the conflict check off, and it still takes the lock.
 */
function alterTableSqlOf(situation: Situation, lock: SharedLock, ownership: ServiceOwnership): string {
  const batchJob = writerProfileAs(situation, 'spark');
  const settings = {
    ...settingsOf(situation, lock, batchJob, { ...ownership, writerPlans: () => false }),
    'hoodie.write.concurrency.schema.conflict.resolution.enable': 'false',
  };
  const literal = (value: string): string =>
    isPlainWord(value) ? value : `\`${value.replaceAll('`', '``')}\``;
  return Object.entries(settings)
    .map(([key, value]) => `SET ${key}=${literal(value)};`)
    .join('\n');
}

/** The table's writer profile, or what it would be if `engine` were declared. */
export function writerProfileAs(
  { writer, facts }: Pick<Situation, 'writer' | 'facts'>,
  engine: WriterEngine | undefined,
): WriterProfile {
  return writerProfileOf({ facts, writer: engine === undefined ? writer : { ...writer, engine } });
}

/** Hudi has non-blocking concurrency control only for merge-on-read tables, from table version 8 on. */
export function isNonBlocking({ tableVersion, type }: Facts, writer: WriterProfile): boolean {
  return (
    writer.nonBlocking &&
    featuresOf(tableVersion).concurrency.hasNonBlockingControl &&
    type === 'MERGE_ON_READ'
  );
}

/**
 * A Flink job keeps its own mode, and as a single writer it still takes the lock and keeps a heartbeat. Under
 * optimistic concurrency, the commit that it makes on a restart conflicts with its own earlier commits, and
 * the job fails.
 */
function concurrencySettingsOf(facts: Facts, writer: WriterProfile): Record<string, string> {
  if (isNonBlocking(facts, writer)) return { [names.CONCURRENCY_MODE]: names.NON_BLOCKING };
  return writer.engine === 'flink' ? {} : { [names.CONCURRENCY_MODE]: names.OPTIMISTIC };
}

/**
 * Flink fills in a default for the setting's newer name, which then overrides the older name. Releases before
 * 1.0 know only the older name.
 */
function heartbeatSettingsOf({ tableVersion }: Facts, { engine }: WriterProfile): Record<string, string> {
  return {
    ...((engine !== 'flink' || featuresOf(tableVersion).writers.needsOldFailedWritesSetting) && {
      [names.OLD_FAILED_WRITES]: 'LAZY',
    }),
    ...(engine === 'flink' && { [names.FAILED_WRITES]: 'LAZY' }),
  };
}

/**
 * Laketender's services depend on the index type, so the settings name it unless it is the engine's default.
 */
function indexSettingsOf({ engine, index }: WriterProfile): Record<string, string> {
  if (index === null || index === 'FLINK_STATE' || (index === 'SIMPLE' && engine !== 'flink')) return {};
  if (engine !== 'flink') return { 'hoodie.index.type': index };
  // Flink chooses this strategy by itself only together with its default lock.
  const conflicts = index === 'BUCKET' && { [names.CONFLICT_STRATEGY]: BUCKET_CONFLICTS };
  return { 'index.type': index, ...conflicts };
}

/**
 * Two streams under one identifier would skip each other's batches, so several streams each keep their own.
 */
function streamSettingsOf({ writerSigns: { streamIds } }: Facts): Record<string, string> {
  return streamIds.length > 1 ? {} : { [names.STREAM_IDENTIFIER]: streamIds[0] ?? DEFAULT_STREAM_IDENTIFIER };
}

function textOf(engine: WriterEngine, settings: Record<string, string>, flags: string[]): string {
  const entries = Object.entries(settings);
  if (engine === 'flink')
    return entries.map(([key, value]) => `'${key}' = '${value.replaceAll("'", "''")}'`).join(',\n');
  if (engine === 'streamer') {
    const confs = entries.map(([key, value]) => `--hoodie-conf ${shellWord(`${key}=${value}`)}`);
    return [...flags, ...confs].join(' \\\n');
  }
  return entries.map(([key, value]) => `${key}=${value.replaceAll('\\', '\\\\')}`).join('\n');
}

function isPlainWord(text: string): boolean {
  return /^[\w.,:=/@+-]+$/.test(text);
}

function shellWord(text: string): string {
  return isPlainWord(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

function choiceNotes(situation: Situation, writer: WriterProfile, planner: string): string[] {
  const { tableVersion, type } = situation.facts;
  const known = writerProfileOf(situation).engine;
  const compacts = type === 'MERGE_ON_READ';
  // Under `auto`, Laketender runs a writer's plans too. So nobody plans only if the generated settings leave
  // planning to Laketender while the table leaves it to the writer.
  const isUnplanned = planner === 'laketender' && compactionPlannerOf(situation, writer) === 'writer';
  return [
    // A batch job beside a stream must not replace the stream as the declared engine.
    writer.engine !== known &&
      (known === 'spark' || writer.engine === 'flink') &&
      `Set the table's writer.engine to ${writer.engine} as well.`,
    compacts &&
      featuresOf(tableVersion).release === '1.0' &&
      writer.release === null &&
      `This text keeps the table at version ${tableVersion}, which we merge as Hudi 1.0 does. If the writers run a later release, set the table's writer.release as well.`,
    compacts && isUnplanned && `Set the table's compaction.planner to "laketender" as well.`,
    compacts &&
      planner === 'laketender' &&
      planNeedsGap(tableVersion, writer) &&
      `On table version ${tableVersion} we can plan only between this writer's writes. If it leaves no gaps, let it plan.`,
  ].filter((note) => note !== false);
}

function serviceNotes({ kept }: ServiceOwnership): string[] {
  return Object.entries(kept).map(
    ([service, reason]) => `The text leaves ${service} as the writer has it, since ${reason}.`,
  );
}

function engineNotes(
  { writerSigns: { streamIds } }: Facts,
  { engine, engineSource, nonBlocking }: WriterProfile,
): string[] {
  if (engineSource === 'default')
    return [
      'No engine is declared, so this is for a Spark batch job. A stream needs the text for its own engine.',
    ];
  if (engine === 'flink' && !nonBlocking)
    return [
      `Leave ${names.CONCURRENCY_MODE} unset, unless another job writes this table too. Under optimistic concurrency, a Flink job can fail as it restarts.`,
    ];
  if (engine !== 'spark-streaming') return [];
  return [
    streamIds.length > 1
      ? `Several streams write here (${streamIds.join(', ')}). Each must keep its own ${names.STREAM_IDENTIFIER}.`
      : `A second stream into this table needs another ${names.STREAM_IDENTIFIER}.`,
  ];
}
