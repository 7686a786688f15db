import { arrayOf, type Declared } from '../avro/declare.ts';

// `HoodieArchivedMetaEntry`, field for field as in Hudi 0.15. Given fewer fields, Hudi's log reader rewrites
// each record, and no longer gets the Java strings that it casts to.

const AS_JAVA_STRING = { 'avro.java.string': 'String' };
const TEXT = { type: 'string', ...AS_JAVA_STRING };
const TEXTS = arrayOf(TEXT);
const VERSION = { type: ['int', 'null'], default: 1 };

const mapOf = (values: Declared): object => ({ type: 'map', values, ...AS_JAVA_STRING });
const required = (type: Declared): object => ({ type });
const optional = (type: Declared): object => ({ type: ['null', type], default: null });
const allOptional = (type: Declared, ...names: string[]): Record<string, object> =>
  Object.fromEntries(names.map((name) => [name, optional(type)]));
const record = (name: string, fields: Record<string, object>): object => ({
  type: 'record',
  name,
  namespace: 'org.apache.hudi.avro.model',
  fields: Object.entries(fields).map(([field, declared]) => ({ name: field, ...declared })),
});

const SETTINGS = optional(mapOf(TEXT));
const WRITE_STAT = record('HoodieWriteStat', {
  ...allOptional(TEXT, 'fileId', 'path', 'prevCommit'),
  ...allOptional('long', 'numWrites', 'numDeletes', 'numUpdateWrites', 'totalWriteBytes', 'totalWriteErrors'),
  partitionPath: optional(TEXT),
  ...allOptional('long', 'totalLogRecords', 'totalLogFiles', 'totalUpdatedRecordsCompacted', 'numInserts'),
  ...allOptional('long', 'totalLogBlocks', 'totalCorruptLogBlock', 'totalRollbackBlocks', 'fileSizeInBytes'),
});
const commitFields = (writeStat: Declared): Record<string, object> => ({
  partitionToWriteStats: optional(mapOf(arrayOf(writeStat))),
  extraMetadata: SETTINGS,
  version: VERSION,
  operationType: optional(TEXT),
});
const DELETED_FILES = { successDeleteFiles: required(TEXTS), failedDeleteFiles: required(TEXTS) };
const DELETION = { timeTakenInMillis: required('long'), totalFilesDeleted: required('int') };

const CLEAN = record('HoodieCleanMetadata', {
  startCleanTime: required(TEXT),
  ...DELETION,
  earliestCommitToRetain: required(TEXT),
  lastCompletedCommitTimestamp: { type: TEXT, default: '' },
  partitionMetadata: required(
    mapOf(
      record('HoodieCleanPartitionMetadata', {
        partitionPath: required(TEXT),
        policy: required(TEXT),
        deletePathPatterns: required(TEXTS),
        ...DELETED_FILES,
        isPartitionDeleted: optional('boolean'),
      }),
    ),
  ),
  version: VERSION,
  bootstrapPartitionMetadata: optional(mapOf('HoodieCleanPartitionMetadata')),
  extraMetadata: SETTINGS,
});

const CLEAN_PLAN = record('HoodieCleanerPlan', {
  earliestInstantToRetain: optional(
    record('HoodieActionInstant', {
      timestamp: required(TEXT),
      action: required(TEXT),
      state: required(TEXT),
    }),
  ),
  lastCompletedCommitTimestamp: { type: TEXT, default: '' },
  policy: required(TEXT),
  filesToBeDeletedPerPartition: optional(mapOf(TEXTS)),
  version: VERSION,
  filePathsToBeDeletedPerPartition: optional(
    mapOf(
      arrayOf(
        record('HoodieCleanFileInfo', { filePath: optional(TEXT), isBootstrapBaseFile: optional('boolean') }),
      ),
    ),
  ),
  partitionsToBeDeleted: optional(TEXTS),
  extraMetadata: SETTINGS,
});

const ROLLBACK = record('HoodieRollbackMetadata', {
  startRollbackTime: required(TEXT),
  ...DELETION,
  commitsRollback: required(TEXTS),
  partitionMetadata: required(
    mapOf(
      record('HoodieRollbackPartitionMetadata', {
        partitionPath: required(TEXT),
        ...DELETED_FILES,
        ...allOptional(mapOf('long'), 'rollbackLogFiles', 'logFilesFromFailedCommit'),
      }),
    ),
  ),
  version: VERSION,
  instantsRollback: {
    type: arrayOf(record('HoodieInstantInfo', { commitTime: required(TEXT), action: required(TEXT) })),
    default: [],
  },
});

const COMPACTION_PLAN = record('HoodieCompactionPlan', {
  operations: optional(
    arrayOf(
      record('HoodieCompactionOperation', {
        baseInstantTime: optional(TEXT),
        deltaFilePaths: optional(TEXTS),
        ...allOptional(TEXT, 'dataFilePath', 'fileId', 'partitionPath'),
        metrics: optional(mapOf('double')),
        bootstrapFilePath: optional(TEXT),
      }),
    ),
  ),
  extraMetadata: SETTINGS,
  version: VERSION,
  strategy: optional(
    record('HoodieCompactionStrategy', {
      compactorClassName: optional(TEXT),
      strategyParams: SETTINGS,
      version: VERSION,
    }),
  ),
  preserveHoodieMetadata: { type: ['boolean', 'null'], default: false },
});

const CLUSTERING_GROUP = record('HoodieClusteringGroup', {
  slices: optional(
    arrayOf(
      record('HoodieSliceInfo', {
        dataFilePath: optional(TEXT),
        deltaFilePaths: optional(TEXTS),
        ...allOptional(TEXT, 'fileId', 'partitionPath', 'bootstrapFilePath'),
        version: VERSION,
      }),
    ),
  ),
  metrics: optional(mapOf('double')),
  numOutputFileGroups: { type: ['int', 'null'], default: 1 },
  extraMetadata: SETTINGS,
  version: VERSION,
});

const REQUESTED_REPLACE = record('HoodieRequestedReplaceMetadata', {
  operationType: optional(TEXT),
  clusteringPlan: optional(
    record('HoodieClusteringPlan', {
      inputGroups: optional(arrayOf(CLUSTERING_GROUP)),
      strategy: optional(
        record('HoodieClusteringStrategy', {
          strategyClassName: optional(TEXT),
          strategyParams: SETTINGS,
          version: VERSION,
        }),
      ),
      extraMetadata: SETTINGS,
      version: VERSION,
      preserveHoodieMetadata: optional('boolean'),
    }),
  ),
  extraMetadata: SETTINGS,
  version: VERSION,
});

/** A record that no archiver fills in, so only its name is declared. */
const unused = (name: string): object => optional(record(name, {}));

export const LOG_ENTRY_SCHEMA = JSON.stringify(
  record('HoodieArchivedMetaEntry', {
    hoodieCommitMetadata: optional(record('HoodieCommitMetadata', commitFields(WRITE_STAT))),
    hoodieCleanMetadata: optional(CLEAN),
    hoodieCompactionMetadata: unused('HoodieCompactionMetadata'),
    hoodieRollbackMetadata: optional(ROLLBACK),
    hoodieSavePointMetadata: unused('HoodieSavepointMetadata'),
    ...allOptional(TEXT, 'commitTime', 'actionType'),
    version: VERSION,
    hoodieCompactionPlan: optional(COMPACTION_PLAN),
    hoodieCleanerPlan: optional(CLEAN_PLAN),
    actionState: optional(TEXT),
    hoodieReplaceCommitMetadata: optional(
      record('HoodieReplaceCommitMetadata', {
        ...commitFields('HoodieWriteStat'),
        partitionToReplaceFileIds: optional(mapOf(TEXTS)),
      }),
    ),
    hoodieRequestedReplaceMetadata: optional(REQUESTED_REPLACE),
    HoodieInflightReplaceMetadata: optional('HoodieCommitMetadata'),
    hoodieIndexCommitMetadata: unused('HoodieIndexCommitMetadata'),
    stateTransitionTime: optional(TEXT),
  }),
);
