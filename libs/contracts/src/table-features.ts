// What differs between Hudi's table versions. No other module compares a table version with a number: it
// reads a named field of the version's row. This module imports nothing, so that every layer can import it.
// docs/contributing/adding-a-version.md has the steps for a new row.

/** Hudi's releases, grouped by their merge code: 0.12 to 0.15, then 1.0, then 1.1 and later. */
export type ReleaseLine = '0.x' | '1.0' | '1.1';

export interface TableFeatures {
  /** The Hudi release that introduced the version. No earlier release can write it. */
  firstRelease: string;
  /** The line of `firstRelease`, and so the oldest merge code that the table's writers can run. */
  release: ReleaseLine;
  properties: PropertyFeatures;
  timeline: TimelineFeatures;
  logs: LogFeatures;
  concurrency: ConcurrencyFeatures;
  metadataTable: MetadataTableFeatures;
  merge: MergeFeatures;
  columns: ColumnFeatures;
  writers: WriterFeatures;
}

interface PropertyFeatures {
  /**
   * How a table that Laketender creates declares its key generator and its merging: by Java class names, or
   * by the names of types and modes. Null if Laketender does not create tables of this version.
   */
  newTableStyle: 'classes' | 'modes' | null;
  /** The properties record the version at which the table was created. */
  recordsInitialVersion: boolean;
}

export interface TimelineFeatures {
  /** `hoodie.timeline.layout.version`. Layout 1 keeps instants in `.hoodie`, and layout 2 in a subfolder. */
  layoutVersion: 1 | 2;
  /** The name of a completed instant's file includes the time at which it completed. */
  hasCompletionTimes: boolean;
  commitEncoding: 'json' | 'avro';
  /** The action in the file names of a pending clustering. */
  clusteringAction: 'replacecommit' | 'clustering';
  /** Archived instants are in Avro log files, or in the Parquet files of an LSM tree. */
  archiveFormat: 'log' | 'lsm';
  /** Restores and index builds are archived too, not only writes, cleans and rollbacks. */
  archivesEveryAction: boolean;
  /** Cleans and rollbacks are archived by their own count, apart from the writes. */
  archivesCleansSeparately: boolean;
}

export type DeleteEncoding = 'kryo' | 'avro';

interface LogFeatures {
  /**
   * A log file is named after the write that made it. Otherwise it is named after its file slice, and only
   * its blocks say who wrote them.
   */
  namedAfterWrite: boolean;
  /**
   * A log file belongs to the slice that was newest when its write completed. Otherwise a compaction that is
   * planned behind a pending write can lose that write's rows.
   */
  slicedByCompletionTime: boolean;
  /** The kind of marker that announces a log file. */
  marker: 'APPEND' | 'CREATE';
  /** Readers skip the blocks that a log compaction has replaced. Otherwise they replay both. */
  skipsCompactedBlocks: boolean;
  /** How new delete blocks are serialized. An upgraded table can still have blocks of an earlier encoding. */
  deleteEncoding: DeleteEncoding;
}

interface ConcurrencyFeatures {
  /** Merge-on-read tables can use non-blocking concurrency control. */
  hasNonBlockingControl: boolean;
  /** Writers hold the lock while they generate an instant time. */
  generatesTimesUnderLock: boolean;
  /** Writers hold the lock while they request a write and read the timeline. */
  requestsWritesUnderLock: boolean;
  /** A write of logs can commit although a compaction of its file groups was planned after it began. */
  writeSurvivesLaterPlan: boolean;
}

/** The types and fields that releases after 0.13 added to the schema of metadata records. */
export type MetadataSchemaAddition =
  | 'recordIndexMetadata'
  | 'LocalDateWrapper'
  | 'isTightBound'
  | 'position'
  | 'SecondaryIndexMetadata'
  | 'ArrayWrapper'
  | 'valueType';

interface MetadataTableFeatures {
  schemaAdditions: readonly MetadataSchemaAddition[];
  /** The versions of `column_stats` that the table can have. The last one is the default. */
  columnStatsVersions: readonly ('V1' | 'V2')[];
  /** A file of index definitions can name the indexed columns. Otherwise only the writers' settings do. */
  hasIndexDefinitions: boolean;
  /** The number in the synthetic instant time at which the first partition is initialised. */
  firstInitialInstant: number;
  /** An index's first instant has a synthetic early time, however late the index was built. */
  backdatesNewIndexes: boolean;
  /** The time of a compaction or a clean is that of the last delta commit with a suffix. */
  suffixesServiceInstants: boolean;
  /** Readers skip a log block once the data table has archived the block's instant. */
  readsOnlyActiveInstants: boolean;
  /** Readers stop at a log block that is newer than the newest instant, even if it is cancelled. */
  stopsAtNewerBlocks: boolean;
  /** Readers list the metadata table's timeline before the data table's. */
  isListedFirst: boolean;
  /** Spark by default writes the metadata table's logs while it writes the data. */
  hasStreamingWrites: boolean;
  /** A delete block can remove records, as our cleans do from the statistics and the bloom filters. */
  takesDeleteBlocks: boolean;
}

interface MergeFeatures {
  /** The properties hold `hoodie.record.merge.mode`. Otherwise only a payload class says how to merge. */
  storesMergeMode: boolean;
  /** Merge modes and properties replace the payload classes that ship with Hudi. */
  replacesBuiltInPayloads: boolean;
  /** Flink still merges with the log scanner of Hudi 0.x, although Spark does not. */
  flinkMergesUnlikeSpark: boolean;
  /** Spark merges a changelog row whose `_hoodie_operation` is `D` as an ordinary row. */
  sparkIgnoresChangelogDeletes: boolean;
  /** With an ordering field, readers fail on a log in which a key follows its own delete. */
  failsOnKeyAfterDelete: boolean;
}

interface ColumnFeatures {
  /** Readers take a partition column's value from the folder's name, so an empty string reads as null. */
  readsEmptyPartitionAsNull: boolean;
  /** A complex record key of one field has the form `name:value`. */
  complexKeyNamesSingleField: boolean;
  /** A decimal column can be widened to more digits. */
  widensDecimals: boolean;
  /** Hudi can rewrite a base file that has INT96 timestamps inside a list or a map. */
  rewritesNestedInt96: boolean;
  /** Hudi can rewrite a base file that stores decimals as integers. Otherwise it corrupts them. */
  rewritesIntegerDecimals: boolean;
  /** Flink finds a list of records only in Parquet's two-level layout, and reads any other as empty. */
  flinkNeedsTwoLevelLists: boolean;
}

interface WriterFeatures {
  /** The version's `firstRelease` has `hoodie.write.table.version` and `hoodie.write.auto.upgrade`. */
  hasVersionSettings: boolean;
  /** A bundle that the Spark engine runs can work on the table without upgrading it. */
  isKeptBySparkEngine: boolean;
  /** The writers may be of a release that knows the policy for failed writes only by its older name. */
  needsOldFailedWritesSetting: boolean;
  /** In the version's `firstRelease`, a clustering's row writer stores small decimals as integers. */
  rowWriterCorruptsDecimals: boolean;
  /** Flink keeps a metadata table by default. */
  flinkEnablesMetadataTable: boolean;
  /** Flink reads a merge-on-read table's changes from the change data files that compactions write. */
  flinkReadsChangesFromCompactions: boolean;
  /** A Flink job may run Hudi 1.2.0, which fails every commit once it has compacted the metadata table. */
  flinkMayFailAfterMetadataCompaction: boolean;
}

const FEATURES = {
  5: {
    firstRelease: '0.12',
    release: '0.x',
    properties: {
      newTableStyle: null,
      recordsInitialVersion: false,
    },
    timeline: {
      layoutVersion: 1,
      hasCompletionTimes: false,
      commitEncoding: 'json',
      clusteringAction: 'replacecommit',
      archiveFormat: 'log',
      archivesEveryAction: false,
      archivesCleansSeparately: true,
    },
    logs: {
      namedAfterWrite: false,
      slicedByCompletionTime: false,
      marker: 'APPEND',
      skipsCompactedBlocks: false,
      deleteEncoding: 'kryo',
    },
    concurrency: {
      hasNonBlockingControl: false,
      generatesTimesUnderLock: false,
      requestsWritesUnderLock: false,
      writeSurvivesLaterPlan: false,
    },
    metadataTable: {
      schemaAdditions: [],
      columnStatsVersions: ['V1'],
      hasIndexDefinitions: false,
      firstInitialInstant: 0,
      backdatesNewIndexes: false,
      suffixesServiceInstants: true,
      readsOnlyActiveInstants: true,
      stopsAtNewerBlocks: true,
      isListedFirst: true,
      hasStreamingWrites: false,
      takesDeleteBlocks: false,
    },
    merge: {
      storesMergeMode: false,
      replacesBuiltInPayloads: false,
      flinkMergesUnlikeSpark: false,
      sparkIgnoresChangelogDeletes: false,
      failsOnKeyAfterDelete: false,
    },
    columns: {
      readsEmptyPartitionAsNull: false,
      complexKeyNamesSingleField: true,
      widensDecimals: false,
      rewritesNestedInt96: false,
      rewritesIntegerDecimals: false,
      flinkNeedsTwoLevelLists: true,
    },
    writers: {
      hasVersionSettings: false,
      isKeptBySparkEngine: false,
      needsOldFailedWritesSetting: true,
      rowWriterCorruptsDecimals: true,
      flinkEnablesMetadataTable: false,
      flinkReadsChangesFromCompactions: false,
      flinkMayFailAfterMetadataCompaction: false,
    },
  },
  6: {
    firstRelease: '0.14',
    release: '0.x',
    properties: {
      newTableStyle: 'classes',
      recordsInitialVersion: false,
    },
    timeline: {
      layoutVersion: 1,
      hasCompletionTimes: false,
      commitEncoding: 'json',
      clusteringAction: 'replacecommit',
      archiveFormat: 'log',
      archivesEveryAction: false,
      archivesCleansSeparately: true,
    },
    logs: {
      namedAfterWrite: false,
      slicedByCompletionTime: false,
      marker: 'APPEND',
      skipsCompactedBlocks: false,
      deleteEncoding: 'avro',
    },
    concurrency: {
      hasNonBlockingControl: false,
      generatesTimesUnderLock: false,
      requestsWritesUnderLock: false,
      writeSurvivesLaterPlan: false,
    },
    metadataTable: {
      schemaAdditions: ['recordIndexMetadata'],
      columnStatsVersions: ['V1'],
      hasIndexDefinitions: false,
      firstInitialInstant: 10,
      backdatesNewIndexes: false,
      suffixesServiceInstants: true,
      readsOnlyActiveInstants: true,
      stopsAtNewerBlocks: true,
      isListedFirst: true,
      hasStreamingWrites: false,
      takesDeleteBlocks: true,
    },
    merge: {
      storesMergeMode: false,
      replacesBuiltInPayloads: false,
      flinkMergesUnlikeSpark: false,
      sparkIgnoresChangelogDeletes: false,
      failsOnKeyAfterDelete: false,
    },
    columns: {
      readsEmptyPartitionAsNull: false,
      complexKeyNamesSingleField: false,
      widensDecimals: false,
      rewritesNestedInt96: false,
      rewritesIntegerDecimals: false,
      flinkNeedsTwoLevelLists: true,
    },
    writers: {
      hasVersionSettings: false,
      isKeptBySparkEngine: true,
      needsOldFailedWritesSetting: true,
      rowWriterCorruptsDecimals: true,
      flinkEnablesMetadataTable: false,
      flinkReadsChangesFromCompactions: false,
      flinkMayFailAfterMetadataCompaction: false,
    },
  },
  8: {
    firstRelease: '1.0',
    release: '1.0',
    properties: {
      newTableStyle: null,
      recordsInitialVersion: true,
    },
    timeline: {
      layoutVersion: 2,
      hasCompletionTimes: true,
      commitEncoding: 'avro',
      clusteringAction: 'clustering',
      archiveFormat: 'lsm',
      archivesEveryAction: true,
      archivesCleansSeparately: false,
    },
    logs: {
      namedAfterWrite: true,
      slicedByCompletionTime: true,
      marker: 'CREATE',
      skipsCompactedBlocks: false,
      deleteEncoding: 'avro',
    },
    concurrency: {
      hasNonBlockingControl: true,
      generatesTimesUnderLock: true,
      requestsWritesUnderLock: false,
      writeSurvivesLaterPlan: false,
    },
    metadataTable: {
      schemaAdditions: [
        'recordIndexMetadata',
        'LocalDateWrapper',
        'isTightBound',
        'position',
        'SecondaryIndexMetadata',
      ],
      columnStatsVersions: ['V1'],
      hasIndexDefinitions: true,
      firstInitialInstant: 0,
      backdatesNewIndexes: true,
      suffixesServiceInstants: false,
      readsOnlyActiveInstants: false,
      stopsAtNewerBlocks: false,
      isListedFirst: false,
      hasStreamingWrites: false,
      takesDeleteBlocks: true,
    },
    merge: {
      storesMergeMode: true,
      replacesBuiltInPayloads: false,
      flinkMergesUnlikeSpark: true,
      sparkIgnoresChangelogDeletes: true,
      failsOnKeyAfterDelete: true,
    },
    columns: {
      readsEmptyPartitionAsNull: true,
      complexKeyNamesSingleField: false,
      widensDecimals: false,
      rewritesNestedInt96: false,
      rewritesIntegerDecimals: false,
      flinkNeedsTwoLevelLists: true,
    },
    writers: {
      hasVersionSettings: true,
      isKeptBySparkEngine: true,
      needsOldFailedWritesSetting: false,
      rowWriterCorruptsDecimals: false,
      flinkEnablesMetadataTable: true,
      flinkReadsChangesFromCompactions: true,
      flinkMayFailAfterMetadataCompaction: false,
    },
  },
  9: {
    firstRelease: '1.1',
    release: '1.1',
    properties: {
      newTableStyle: 'modes',
      recordsInitialVersion: true,
    },
    timeline: {
      layoutVersion: 2,
      hasCompletionTimes: true,
      commitEncoding: 'avro',
      clusteringAction: 'clustering',
      archiveFormat: 'lsm',
      archivesEveryAction: true,
      archivesCleansSeparately: false,
    },
    logs: {
      namedAfterWrite: true,
      slicedByCompletionTime: true,
      marker: 'CREATE',
      skipsCompactedBlocks: true,
      deleteEncoding: 'avro',
    },
    concurrency: {
      hasNonBlockingControl: true,
      generatesTimesUnderLock: true,
      requestsWritesUnderLock: true,
      writeSurvivesLaterPlan: true,
    },
    metadataTable: {
      schemaAdditions: [
        'recordIndexMetadata',
        'LocalDateWrapper',
        'isTightBound',
        'position',
        'SecondaryIndexMetadata',
        'ArrayWrapper',
        'valueType',
      ],
      columnStatsVersions: ['V1', 'V2'],
      hasIndexDefinitions: true,
      firstInitialInstant: 0,
      backdatesNewIndexes: true,
      suffixesServiceInstants: false,
      readsOnlyActiveInstants: false,
      stopsAtNewerBlocks: false,
      isListedFirst: false,
      hasStreamingWrites: true,
      takesDeleteBlocks: true,
    },
    merge: {
      storesMergeMode: true,
      replacesBuiltInPayloads: true,
      flinkMergesUnlikeSpark: false,
      sparkIgnoresChangelogDeletes: false,
      failsOnKeyAfterDelete: false,
    },
    columns: {
      readsEmptyPartitionAsNull: true,
      complexKeyNamesSingleField: true,
      widensDecimals: true,
      rewritesNestedInt96: true,
      rewritesIntegerDecimals: true,
      flinkNeedsTwoLevelLists: false,
    },
    writers: {
      hasVersionSettings: true,
      isKeptBySparkEngine: true,
      needsOldFailedWritesSetting: false,
      rowWriterCorruptsDecimals: false,
      flinkEnablesMetadataTable: true,
      flinkReadsChangesFromCompactions: true,
      flinkMayFailAfterMetadataCompaction: true,
    },
  },
} as const satisfies Record<number, TableFeatures>;

/** A value of `hoodie.table.version` that Laketender supports. */
export type TableVersion = keyof typeof FEATURES;

/** A table version at which Laketender can create a table. */
export type CreatableVersion = {
  [V in TableVersion]: (typeof FEATURES)[V]['properties']['newTableStyle'] extends null ? never : V;
}[TableVersion];

/** The supported versions, oldest first. */
export const TABLE_VERSIONS = Object.keys(FEATURES).map(Number) as TableVersion[];

export const CREATABLE_VERSIONS = TABLE_VERSIONS.filter(
  (version): version is CreatableVersion => FEATURES[version].properties.newTableStyle !== null,
);

/** The version of a new table, unless its creator names another. */
export const DEFAULT_TABLE_VERSION: CreatableVersion = 9;

/**
 * Returns a version's row. Opening a table refuses an unsupported version, but a Hudi bundle or a table's
 * initial version can still name one. Such a version gets the nearest older row, or else the oldest.
 */
export function featuresOf(version: number): TableFeatures {
  return FEATURES[TABLE_VERSIONS.findLast((known) => known <= version) ?? TABLE_VERSIONS[0]!];
}

export function isOlderVersion(version: number, than: number): boolean {
  return version < than;
}

/** Whether `hoodie.properties` is too old to have a checksum, which came with table version 4. */
export function predatesChecksums(version: number): boolean {
  return version < 4;
}

/** The line of a Hudi release such as `1.0.2`. */
export function releaseLineOf(release: string): ReleaseLine {
  return release.startsWith('0.') ? '0.x' : /^1\.0(\.|$)/.test(release) ? '1.0' : '1.1';
}

/** The version to which a writer upgrades a table by default. If its release is unknown, the newest of all. */
export function newestVersionOf(release: string | null): TableVersion {
  const isKnown = (version: TableVersion): boolean =>
    release === null || FEATURES[version].firstRelease.localeCompare(release, 'en', { numeric: true }) <= 0;
  return TABLE_VERSIONS.findLast(isKnown) ?? TABLE_VERSIONS[0]!;
}
