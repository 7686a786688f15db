import { parsing } from '@laketender/common/errors';
import { storageProviderOf } from '@laketender/storage/location';
import { fileNameOf, joinPath, type Storage } from '@laketender/storage/storage';
import { readContainer, writeContainer } from '../avro/container.ts';
import { arrayOf, mapOf, modelRecord } from '../avro/declare.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';

/** What the requested file of a `replacecommit` or a `clustering` says. */
export interface ReplaceRequest {
  operationType: string;
  /** Null for a writer's overwrite, and for dropping partitions. */
  clustering: ClusteringPlan | null;
  extraMetadata: Record<string, string>;
}

export interface ClusteringPlan {
  groups: ClusteringGroup[];
  /** The class by which Hudi would execute the plan. */
  strategy: string;
  sortBy: string[];
  extraMetadata: Record<string, string>;
}

/** File slices whose rows go into `outputs` new file groups. Files are named without their folder. */
export interface ClusteringGroup {
  slices: { partition: string; fileId: string; baseFile: string | null; logFiles: string[] }[];
  outputs: number;
  metrics: Record<string, number>;
  /** The file ids of the outputs. Set only in the resize of a consistent-hashing index. */
  newBuckets?: string[] | undefined;
}

type Stored<T> = { [K in keyof T]?: T[K] | null };
type StoredSlice = Stored<{
  dataFilePath: string;
  deltaFilePaths: string[];
  fileId: string;
  partitionPath: string;
}>;
type StoredPlan = Stored<{
  inputGroups: Stored<{
    slices: StoredSlice[];
    metrics: Record<string, number>;
    numOutputFileGroups: number;
    extraMetadata: Record<string, string>;
  }>[];
  strategy: Stored<{ strategyClassName: string; strategyParams: Record<string, string> }>;
  extraMetadata: Record<string, string>;
}>;
type StoredRequest = Stored<{
  operationType: string;
  clusteringPlan: StoredPlan;
  extraMetadata: Record<string, string>;
}>;

const SORT_COLUMNS = 'hoodie.clustering.plan.strategy.sort.columns';
const NEW_BUCKETS = 'clustering.group.child.node';
const TEXTS = mapOf('string');
const SLICE = modelRecord('HoodieSliceInfo', {
  dataFilePath: 'string',
  deltaFilePaths: arrayOf('string'),
  fileId: 'string',
  partitionPath: 'string',
  bootstrapFilePath: 'string',
});
const GROUP = modelRecord('HoodieClusteringGroup', {
  slices: arrayOf(SLICE),
  metrics: mapOf('double'),
  numOutputFileGroups: 'int',
});
const SCHEMA = modelRecord('HoodieRequestedReplaceMetadata', {
  operationType: 'string',
  clusteringPlan: modelRecord('HoodieClusteringPlan', {
    inputGroups: arrayOf(GROUP),
    strategy: modelRecord('HoodieClusteringStrategy', { strategyClassName: 'string', strategyParams: TEXTS }),
    extraMetadata: TEXTS,
    preserveHoodieMetadata: 'boolean',
  }),
  extraMetadata: TEXTS,
});

/**
 * Reads an instant's request. Returns null if the instant is not a `clustering` or a `replacecommit`, or if its requested file is missing
 * or empty, as an overwrite's can be.
 */
export async function readReplaceRequest(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<ReplaceRequest | null> {
  if (!['clustering', 'replacecommit'].includes(instant.action) || !instant.files.requested) return null;
  const path = timeline.pathOf(instant, 'requested');
  const bytes = await storage.read(path);
  if (bytes.length === 0) return null;
  const stored = readContainer(bytes, storage.describe(path), SCHEMA) as StoredRequest;
  return parsing(storage.describe(path), 'its clustering plan', () => ({
    operationType: stored.operationType ?? 'UNKNOWN',
    clustering: stored.clusteringPlan ? planOf(stored.clusteringPlan) : null,
    extraMetadata: stored.extraMetadata ?? {},
  }));
}

export function encodeClusteringRequest(clustering: ClusteringPlan, { storage }: HudiTable): Buffer {
  return encodeReplaceRequest({ operationType: 'CLUSTER', clustering, extraMetadata: {} }, storage);
}

export function encodeReplaceRequest(
  { operationType, clustering, extraMetadata }: ReplaceRequest,
  storage: Storage,
): Buffer {
  const clusteringPlan = clustering && {
    inputGroups: clustering.groups.map(({ slices, metrics, outputs }) => ({
      slices: slices.map((slice) => storedSlice(slice, storage)),
      metrics,
      numOutputFileGroups: outputs,
    })),
    strategy: {
      strategyClassName: clustering.strategy,
      strategyParams: clustering.sortBy.length > 0 ? { [SORT_COLUMNS]: clustering.sortBy.join(',') } : {},
    },
    extraMetadata: clustering.extraMetadata,
    preserveHoodieMetadata: true,
  };
  return writeContainer(SCHEMA, { operationType, clusteringPlan, extraMetadata });
}

/** A plan's paths are absolute, and so wrong once the table is copied. Only the names are kept. */
function planOf({ inputGroups, strategy, extraMetadata }: StoredPlan): ClusteringPlan {
  const sortBy = (strategy?.strategyParams?.[SORT_COLUMNS] ?? '').split(',').map((name) => name.trim());
  return {
    strategy: strategy?.strategyClassName ?? '',
    sortBy: sortBy.filter((name) => name !== ''),
    extraMetadata: extraMetadata ?? {},
    groups: (inputGroups ?? []).map((group) => ({
      outputs: group.numOutputFileGroups ?? 1,
      metrics: group.metrics ?? {},
      ...newBucketsIn(group.extraMetadata?.[NEW_BUCKETS]),
      slices: (group.slices ?? []).map(({ partitionPath, fileId, dataFilePath, deltaFilePaths }) => {
        if (!fileId) throw new Error('a slice lacks its file id');
        const baseFile = dataFilePath ? fileNameOf(dataFilePath) : null;
        return {
          partition: partitionPath ?? '',
          fileId,
          baseFile,
          logFiles: (deltaFilePaths ?? []).map(fileNameOf),
        };
      }),
    })),
  };
}

/**
 * Reads the new buckets' file ids from a resize's hashing nodes. The node of a bucket that is merged away has
 * no file id.
 */
function newBucketsIn(nodes: string | undefined): Pick<ClusteringGroup, 'newBuckets'> {
  if (nodes === undefined) return {};
  const prefixes = (JSON.parse(nodes) as { fileIdPrefix?: string | null }[]).map((node) => node.fileIdPrefix);
  return { newBuckets: prefixes.flatMap((prefix) => (prefix ? `${prefix}-0` : [])) };
}

function storedSlice(
  { partition, fileId, baseFile, logFiles }: ClusteringGroup['slices'][number],
  storage: Storage,
): object {
  // If Hudi runs the plan, it opens these paths exactly as written. Hadoop writes a URL that has no host
  // with one slash, such as `file:/data`.
  const { hadoop } = storageProviderOf(storage.location);
  const absolute = (name: string): string =>
    hadoop.urlOf(storage.describe(joinPath(partition, name))).replace(/^(\w+):\/\/\//, '$1:/');
  return {
    dataFilePath: baseFile === null ? '' : absolute(baseFile),
    deltaFilePaths: logFiles.map(absolute),
    fileId,
    partitionPath: partition,
    bootstrapFilePath: '',
  };
}

export const DELETE_PARTITION = 'DELETE_PARTITION';
