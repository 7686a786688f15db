import { RefusedError } from '@laketender/common/errors';
import { featuresOf } from '@laketender/contracts/table-features';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { indexDefinitionsOf } from './table-settings.ts';

export type HudiOptions = Record<string, string>;

/**
 * The options without which Hudi would harm a table, or do other work than we asked for. No user can change
 * them.
 */
export async function guardsFor(table: HudiTable): Promise<HudiOptions> {
  const { features, version } = table.config;
  if (!features.writers.isKeptBySparkEngine) {
    throw new RefusedError(
      `${table.storage.location}: the Spark engine would upgrade it from table version ${version}. Use the native engine.`,
    );
  }
  return {
    ...JUST_THIS_SERVICE,
    ...UNDER_OUR_LOCK,
    // Without both options, a newer Hudi release upgrades the metadata table, and the writers fail.
    'hoodie.write.table.version': String(table.config.version),
    'hoodie.write.auto.upgrade': 'false',
    ...(await indexesOf(table)),
    ...mergingOf(table),
  };
}

/** The required options that depend on the bundle's release, which its newest table version identifies. */
export function guardsForBundle(newestTableVersion: number): HudiOptions {
  return featuresOf(newestTableVersion).writers.rowWriterCorruptsDecimals
    ? spelt(['datasource.write.row.writer.enable'], false)
    : {};
}

/** Sets an option under its older and its newer name, since each Hudi release prefers its own. */
export function spelt(names: string[], value: string | number | boolean): HudiOptions {
  return Object.fromEntries(names.map((name) => [`hoodie.${name}`, String(value)]));
}

const JUST_THIS_SERVICE: HudiOptions = {
  ...spelt(['table.services.enabled'], true),
  ...spelt(['table.service.manager.enabled', 'metadata.table.service.manager.enabled'], false),
  ...spelt(['clean.automatic', 'archive.automatic', 'compact.inline', 'clustering.inline'], false),
  ...spelt(['clean.allow.multiple', 'clean.multiple.enabled'], false),
  ...spelt(['clean.async', 'clean.async.enabled', 'archive.async', 'archive.beyond.savepoint'], false),
  // Bootstrap base files lie outside the table.
  ...spelt(['cleaner.delete.bootstrap.base.file', 'clean.delete.bootstrap.base.file'], false),
  // A compaction must not commit until Laketender tells it to.
  ...spelt(['auto.commit'], false),
  ...spelt(['embed.timeline.server', 'auto.adjust.lock.configs'], false),
  ...spelt(['write.markers.type'], 'DIRECT'),
  // In a fresh JVM of 1.2.0, a streaming write to the metadata table fails, and so does its compaction.
  ...spelt(['metadata.streaming.write.enabled'], false),
  ...spelt(['metadata.compact.max.delta.commits'], 1_000_000),
};

/**
 * Laketender holds the writers' lock whenever Hudi needs it. Hudi's own lock only serves as the gate at which
 * Hudi waits before it commits.
 */
const UNDER_OUR_LOCK: HudiOptions = {
  ...spelt(['write.lock.provider'], 'org.apache.hudi.client.transaction.lock.InProcessLockProvider'),
  ...spelt(['write.lock.wait_time_ms'], 2_000_000_000),
  // A multi-writer mode implies the LAZY policy, under which a clean rolls back every write that has no
  // heartbeat, even a live one. It also makes a compaction in Hudi 1.2.0 mistake Laketender's heartbeat for
  // that of another process running the same plan.
  ...spelt(['write.concurrency.mode'], 'SINGLE_WRITER'),
  ...spelt(['cleaner.policy.failed.writes', 'clean.failed.writes.policy'], 'NEVER'),
};

/**
 * Returns options that name exactly the table's indexes. Hudi deletes an index that its options do not name,
 * and builds the ones that are on by default.
 */
export async function indexesOf(table: HudiTable): Promise<HudiOptions> {
  const partitions = table.config.metadataPartitions;
  const has = (name: string): boolean => partitions.some((partition) => partition.startsWith(name));
  const { column_stats: stats, record_index: records } = await indexDefinitionsOf(table);
  const isPartitioned = records?.indexOptions?.isPartitioned === 'true';
  const columns = has('column_stats') ? (stats?.sourceFields ?? []) : [];
  return {
    ...spelt(['metadata.enable'], partitions.length > 0),
    ...spelt(['metadata.index.bloom.filter.enable'], has('bloom_filters')),
    ...spelt(['metadata.index.column.stats.enable'], has('column_stats')),
    ...spelt(['metadata.index.partition.stats.enable'], has('partition_stats')),
    ...spelt(['metadata.index.secondary.enable'], has('secondary_index_')),
    ...spelt(['metadata.index.expression.enable'], has('expr_index_')),
    ...spelt(
      ['metadata.record.index.enable', 'metadata.global.record.level.index.enable'],
      has('record_index') && !isPartitioned,
    ),
    ...spelt(['metadata.record.level.index.enable'], has('record_index') && isPartitioned),
    // Otherwise Hudi redefines the index as that of the first 32 columns.
    ...(columns.length > 0 && spelt(['metadata.index.column.stats.column.list'], columns.join(','))),
    ...spelt(['metadata.auto.delete.partitions'], false),
    // This leaves all building to an indexer. 1.2.0 has no other way to keep column_stats without
    // partition_stats.
    ...spelt(['metadata.index.async'], true),
  };
}

/**
 * Returns the table's merge and key settings as write options. Without them, Hudi's write client falls back
 * on its own defaults, and not on the table's properties.
 */
function mergingOf({ config }: HudiTable): HudiOptions {
  const property = (name: string): string => config.properties.get(`hoodie.${name}`) ?? '';
  const options = {
    ...spelt(['datasource.write.table.type'], config.type),
    ...spelt(
      ['datasource.write.precombine.field', 'payload.ordering.field'],
      config.orderingFields.join(','),
    ),
    ...spelt(
      ['datasource.write.payload.class', 'compaction.payload.class'],
      property('compaction.payload.class'),
    ),
    ...spelt(['write.record.merge.mode', 'record.merge.mode'], property('record.merge.mode')),
    ...spelt(
      ['write.record.merge.strategy.id', 'record.merge.strategy.id'],
      property('record.merge.strategy.id'),
    ),
    ...spelt(['datasource.write.record.merger.strategy'], property('compaction.record.merger.strategy')),
    ...spelt(['datasource.write.recordkey.field'], config.recordKeyFields.join(',')),
    ...spelt(['datasource.write.partitionpath.field'], property('table.partition.fields')),
    ...spelt(['datasource.write.keygenerator.class'], property('table.keygenerator.class')),
    ...spelt(['populate.meta.fields'], config.hasMetaFields),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== ''));
}
