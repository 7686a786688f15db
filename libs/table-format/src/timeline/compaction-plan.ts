import { parsing } from '@laketender/common/errors';
import { fileNameOf } from '@laketender/storage/storage';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';

export interface CompactionPlan {
  operations: CompactionOperation[];
  extraMetadata: Record<string, string>;
}

/** One file slice to compact. Files are named without their folder. */
export interface CompactionOperation {
  partition: string;
  fileId: string;
  baseInstant: string;
  baseFile: string | null;
  logFiles: string[];
  metrics: Record<string, number>;
}

interface StoredPlan {
  operations:
    | {
        baseInstantTime: string | null;
        deltaFilePaths: string[] | null;
        dataFilePath: string | null;
        fileId: string | null;
        partitionPath: string | null;
        metrics: Record<string, number> | null;
      }[]
    | null;
  extraMetadata: Record<string, string> | null;
  version: number | null;
}

const SCHEMA = modelRecord('HoodieCompactionPlan', {
  operations: arrayOf(
    modelRecord('HoodieCompactionOperation', {
      baseInstantTime: 'string',
      deltaFilePaths: arrayOf('string'),
      dataFilePath: 'string',
      fileId: 'string',
      partitionPath: 'string',
      metrics: mapOf('double'),
    }),
  ),
  extraMetadata: mapOf('string'),
  version: 'int',
});

export function decodeCompactionPlan(bytes: Buffer, file: string): CompactionPlan {
  const stored = readContainer(bytes, file, SCHEMA) as StoredPlan;
  return parsing(file, 'its compaction plan', () => ({
    extraMetadata: stored.extraMetadata ?? {},
    operations: (stored.operations ?? []).map((operation) => {
      const { fileId, baseInstantTime: baseInstant, dataFilePath } = operation;
      if (!fileId || !baseInstant) throw new Error('an operation lacks its file id or base instant');
      // Version 1 plans hold absolute paths, which are wrong once the table is copied.
      return {
        partition: operation.partitionPath ?? '',
        fileId,
        baseInstant,
        baseFile: dataFilePath ? fileNameOf(dataFilePath) : null,
        logFiles: (operation.deltaFilePaths ?? []).map(fileNameOf),
        metrics: operation.metrics ?? {},
      };
    }),
  }));
}

export function encodeCompactionPlan({ operations, extraMetadata }: CompactionPlan): Buffer {
  const stored: StoredPlan = {
    operations: operations.map((operation) => ({
      baseInstantTime: operation.baseInstant,
      deltaFilePaths: operation.logFiles,
      dataFilePath: operation.baseFile,
      fileId: operation.fileId,
      partitionPath: operation.partition,
      metrics: operation.metrics,
    })),
    extraMetadata,
    version: 2,
  };
  return writeContainer(SCHEMA, stored);
}
