import { parsing } from '@laketender/common/errors';
import avro from 'avsc';
import { avroTypeOf, type AvroType } from '../avro/avro-type.ts';
import { readContainer } from '../avro/container.ts';
import { decodeCommitMetadata, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { InstantFile } from './archive.ts';
import { LOG_ENTRY_SCHEMA } from './log-entry-schema.ts';

/** One state of one instant in the archive of table version 6. Only the fields that we read are declared. */
export interface LogEntry {
  commitTime: string;
  actionType: string;
  /** Missing in old tables, which archived only completed instants. */
  actionState?: string | null;
  hoodieCommitMetadata?: object | null;
  hoodieReplaceCommitMetadata?: object | null;
}

/** `name` is the file's full name, for messages. */
export function encodeLogEntry(time: string, file: InstantFile, name: string): Buffer {
  const entry = {
    commitTime: time,
    actionType: file.action,
    actionState: file.state.toUpperCase(),
    stateTransitionTime: file.writtenAt,
    ...(file.bytes.length > 0 && bodyOf(file, name)),
  };
  const type = avroTypeOf(LOG_ENTRY_SCHEMA, 'number');
  return parsing(name, 'its record', () => type.toBuffer(fit(type, entry)));
}

export function commitOf(entry: LogEntry): CommitMetadata {
  const stored = (entry.hoodieReplaceCommitMetadata ?? entry.hoodieCommitMetadata ?? {}) as {
    [Field in keyof CommitMetadata]?: CommitMetadata[Field] | null;
  };
  return {
    partitionToWriteStats: stored.partitionToWriteStats ?? {},
    partitionToReplaceFileIds: stored.partitionToReplaceFileIds ?? {},
    compacted: stored.operationType === 'COMPACT',
    extraMetadata: stored.extraMetadata ?? {},
    operationType: stored.operationType ?? 'UNKNOWN',
  };
}

function bodyOf({ action, state, bytes }: InstantFile, name: string): object {
  const commit = (): object => {
    const metadata = decodeCommitMetadata(bytes, name);
    // The entry has no field for `compacted`.
    return metadata.compacted ? { ...metadata, operationType: 'COMPACT' } : metadata;
  };
  const record = (): unknown => readContainer(bytes, name);
  switch (action) {
    case 'clean':
      return state === 'completed' ? { hoodieCleanMetadata: record() } : { hoodieCleanerPlan: record() };
    case 'rollback':
      return state === 'completed' ? { hoodieRollbackMetadata: record() } : {};
    case 'compaction':
    case 'logcompaction':
      return state === 'requested' ? { hoodieCompactionPlan: record() } : {};
    case 'replacecommit':
      if (state === 'requested') return { hoodieRequestedReplaceMetadata: record() };
      return {
        [state === 'inflight' ? 'HoodieInflightReplaceMetadata' : 'hoodieReplaceCommitMetadata']: commit(),
      };
    default:
      return { hoodieCommitMetadata: commit() };
  }
}

/**
 * Adapts a value to `type`. A timeline file has its writer's schema, which can lack a field that the archive
 * entry requires.
 */
function fit(type: AvroType, value: unknown): unknown {
  const { RecordType, UnwrappedUnionType, ArrayType, MapType } = avro.types;
  if (type instanceof UnwrappedUnionType) {
    const branch = type.types.find(({ typeName }) => typeName !== 'null');
    return branch && value !== null && value !== undefined ? fit(branch, value) : null;
  }
  if (type instanceof ArrayType) return ((value ?? []) as unknown[]).map((item) => fit(type.itemsType, item));
  const fields = (value ?? {}) as Record<string, unknown>;
  if (type instanceof RecordType)
    return Object.fromEntries(type.fields.map((field) => [field.name, fit(field.type, fields[field.name])]));
  if (type instanceof MapType) {
    const present = Object.entries(fields).filter(([, item]) => item !== null);
    return Object.fromEntries(present.map(([key, item]) => [key, fit(type.valuesType as AvroType, item)]));
  }
  return value ?? (type.typeName === 'string' ? '' : 0);
}
