import { arrayOf, type Declared } from '../avro/declare.ts';

// `HoodieArchivedMetaEntry`, field for field as in Hudi 0.15. Given fewer fields, Hudi's log reader rewrites
// each record, and no longer gets the Java strings that it casts to.

const AS_JAVA_STRING = { 'avro.java.string': 'String' };
const TEXT = { type: 'string', ...AS_JAVA_STRING };
const TEXTS = arrayOf(TEXT);
const VERSION = { type: ['int', 'null'], default: 1 };

const mapOf = (values: Declared): object => ({ type: 'map', values, ...AS_JAVA_STRING });
const must = (type: Declared): object => ({ type });
const may = (type: Declared): object => ({ type: ['null', type], default: null });
const mayAll = (type: Declared, ...names: string[]): Record<string, object> =>
  Object.fromEntries(names.map((name) => [name, may(type)]));
const record = (name: string, fields: Record<string, object>): object => ({
  type: 'record',
  name,
  namespace: 'org.apache.hudi.avro.model',
  fields: Object.entries(fields).map(([field, declared]) => ({ name: field, ...declared })),
});

const SETTINGS = may(mapOf(TEXT));
const WRITE_STAT = record('HoodieWriteStat', {
  ...mayAll(TEXT, 'fileId', 'path', 'prevCommit'),
  ...mayAll('long', 'numWrites', 'numDeletes', 'numUpdateWrites', 'totalWriteBytes', 'totalWriteErrors'),
  partitionPath: may(TEXT),
  ...mayAll('long', 'totalLogRecords', 'totalLogFiles', 'totalUpdatedRecordsCompacted', 'numInserts'),
  ...mayAll('long', 'totalLogBlocks', 'totalCorruptLogBlock', 'totalRollbackBlocks', 'fileSizeInBytes'),
});
const commitFields = (writeStat: Declared): Record<string, object> => ({
  partitionToWriteStats: may(mapOf(arrayOf(writeStat))),
  extraMetadata: SETTINGS,
  version: VERSION,
  operationType: may(TEXT),
});
const DELETED_FILES = { successDeleteFiles: must(TEXTS), failedDeleteFiles: must(TEXTS) };
const DELETION = { timeTakenInMillis: must('long'), totalFilesDeleted: must('int') };

const CLEAN = record('HoodieCleanMetadata', {
  startCleanTime: must(TEXT),
  ...DELETION,
  earliestCommitToRetain: must(TEXT),
  lastCompletedCommitTimestamp: { type: TEXT, default: '' },
  partitionMetadata: must(
    mapOf(
      record('HoodieCleanPartitionMetadata', {
        partitionPath: must(TEXT),
        policy: must(TEXT),
        deletePathPatterns: must(TEXTS),
        ...DELETED_FILES,
        isPartitionDeleted: may('boolean'),
      }),
    ),
  ),
  version: VERSION,
  bootstrapPartitionMetadata: may(mapOf('HoodieCleanPartitionMetadata')),
  extraMetadata: SETTINGS,
});

const CLEAN_PLAN = record('HoodieCleanerPlan', {
  earliestInstantToRetain: may(
    record('HoodieActionInstant', { timestamp: must(TEXT), action: must(TEXT), state: must(TEXT) }),
  ),
  lastCompletedCommitTimestamp: { type: TEXT, default: '' },
  policy: must(TEXT),
  filesToBeDeletedPerPartition: may(mapOf(TEXTS)),
  version: VERSION,
  filePathsToBeDeletedPerPartition: may(
    mapOf(
      arrayOf(record('HoodieCleanFileInfo', { filePath: may(TEXT), isBootstrapBaseFile: may('boolean') })),
    ),
  ),
  partitionsToBeDeleted: may(TEXTS),
  extraMetadata: SETTINGS,
});

const ROLLBACK = record('HoodieRollbackMetadata', {
  startRollbackTime: must(TEXT),
  ...DELETION,
  commitsRollback: must(TEXTS),
  partitionMetadata: must(
    mapOf(
      record('HoodieRollbackPartitionMetadata', {
        partitionPath: must(TEXT),
        ...DELETED_FILES,
        ...mayAll(mapOf('long'), 'rollbackLogFiles', 'logFilesFromFailedCommit'),
      }),
    ),
  ),
  version: VERSION,
  instantsRollback: {
    type: arrayOf(record('HoodieInstantInfo', { commitTime: must(TEXT), action: must(TEXT) })),
    default: [],
  },
});

const COMPACTION_PLAN = record('HoodieCompactionPlan', {
  operations: may(
    arrayOf(
      record('HoodieCompactionOperation', {
        baseInstantTime: may(TEXT),
        deltaFilePaths: may(TEXTS),
        ...mayAll(TEXT, 'dataFilePath', 'fileId', 'partitionPath'),
        metrics: may(mapOf('double')),
        bootstrapFilePath: may(TEXT),
      }),
    ),
  ),
  extraMetadata: SETTINGS,
  version: VERSION,
  strategy: may(
    record('HoodieCompactionStrategy', {
      compactorClassName: may(TEXT),
      strategyParams: SETTINGS,
      version: VERSION,
    }),
  ),
  preserveHoodieMetadata: { type: ['boolean', 'null'], default: false },
});

const CLUSTERING_GROUP = record('HoodieClusteringGroup', {
  slices: may(
    arrayOf(
      record('HoodieSliceInfo', {
        dataFilePath: may(TEXT),
        deltaFilePaths: may(TEXTS),
        ...mayAll(TEXT, 'fileId', 'partitionPath', 'bootstrapFilePath'),
        version: VERSION,
      }),
    ),
  ),
  metrics: may(mapOf('double')),
  numOutputFileGroups: { type: ['int', 'null'], default: 1 },
  extraMetadata: SETTINGS,
  version: VERSION,
});

const REQUESTED_REPLACE = record('HoodieRequestedReplaceMetadata', {
  operationType: may(TEXT),
  clusteringPlan: may(
    record('HoodieClusteringPlan', {
      inputGroups: may(arrayOf(CLUSTERING_GROUP)),
      strategy: may(
        record('HoodieClusteringStrategy', {
          strategyClassName: may(TEXT),
          strategyParams: SETTINGS,
          version: VERSION,
        }),
      ),
      extraMetadata: SETTINGS,
      version: VERSION,
      preserveHoodieMetadata: may('boolean'),
    }),
  ),
  extraMetadata: SETTINGS,
  version: VERSION,
});

/** A record that no archiver fills in, so only its name is declared. */
const unused = (name: string): object => may(record(name, {}));

export const LOG_ENTRY_SCHEMA = JSON.stringify(
  record('HoodieArchivedMetaEntry', {
    hoodieCommitMetadata: may(record('HoodieCommitMetadata', commitFields(WRITE_STAT))),
    hoodieCleanMetadata: may(CLEAN),
    hoodieCompactionMetadata: unused('HoodieCompactionMetadata'),
    hoodieRollbackMetadata: may(ROLLBACK),
    hoodieSavePointMetadata: unused('HoodieSavepointMetadata'),
    ...mayAll(TEXT, 'commitTime', 'actionType'),
    version: VERSION,
    hoodieCompactionPlan: may(COMPACTION_PLAN),
    hoodieCleanerPlan: may(CLEAN_PLAN),
    actionState: may(TEXT),
    hoodieReplaceCommitMetadata: may(
      record('HoodieReplaceCommitMetadata', {
        ...commitFields('HoodieWriteStat'),
        partitionToReplaceFileIds: may(mapOf(TEXTS)),
      }),
    ),
    hoodieRequestedReplaceMetadata: may(REQUESTED_REPLACE),
    HoodieInflightReplaceMetadata: may('HoodieCommitMetadata'),
    hoodieIndexCommitMetadata: unused('HoodieIndexCommitMetadata'),
    stateTransitionTime: may(TEXT),
  }),
);
