// The one resolver of what a table's writers are. It imports nothing, not even zod, so that every layer can read it
// as `@laketender/contracts/writer-profile`.

export const WRITER_ENGINES = ['spark', 'spark-streaming', 'streamer', 'flink'] as const;
export type WriterEngine = (typeof WRITER_ENGINES)[number];

/** `append` only adds files, as Flink's `write.operation=insert` does. `changelog` is Flink's `changelog.enabled`. */
export const WRITER_JOBS = ['upsert', 'append', 'changelog'] as const;
export type WriterJob = (typeof WRITER_JOBS)[number];

/** Where each value of `hoodie.index.type` looks for a key. */
const INDEX_LOOKUPS = {
  SIMPLE: 'base-files',
  GLOBAL_SIMPLE: 'base-files',
  BLOOM: 'base-files',
  GLOBAL_BLOOM: 'base-files',
  BUCKET: 'bucket',
  RECORD_INDEX: 'metadata-table',
  RECORD_LEVEL_INDEX: 'metadata-table',
  GLOBAL_RECORD_LEVEL_INDEX: 'metadata-table',
  INMEMORY: 'outside',
  HBASE: 'outside',
  FLINK_STATE: 'outside',
} as const;
export type IndexType = keyof typeof INDEX_LOOKUPS;
export const INDEX_TYPES = Object.keys(INDEX_LOOKUPS) as IndexType[];

export const HUDI_RELEASE = /^\d{1,2}\.\d{1,2}(\.\d{1,2})?$/;

/** What the operator says of the writers. `engine` and `index` were once free text, which tables may still hold. */
export interface WriterDeclaration {
  engine?: string | undefined;
  /** Of Hudi, such as `1.0.2`. */
  release?: string | undefined;
  job?: WriterJob | undefined;
  nonBlocking?: boolean | undefined;
  index?: string | undefined;
  timezone?: string | undefined;
}

/** What storage shows of the writers. */
export interface WriterSigns {
  /** Null where nothing tells, as with a Spark batch job. */
  engine: WriterEngine | null;
  /** The file ids are those of a bucket index. */
  hasBuckets: boolean;
  /** The latest writes used the fixed file ids of non-blocking concurrency control. */
  isNonBlocking: boolean;
  /** The latest writes were inserts that only added files. */
  onlyAppends: boolean;
  /** Each of the latest writes began as soon as the one before it had ended. */
  isBackToBack: boolean;
  /** The checkpoint identifiers of the structured streams that made the latest writes. */
  streamIds: string[];
}

export const NO_WRITER_SIGNS: WriterSigns = {
  engine: null,
  hasBuckets: false,
  isNonBlocking: false,
  onlyAppends: false,
  isBackToBack: false,
  streamIds: [],
};

export interface WriterProfile {
  engine: WriterEngine;
  /** `default` means that neither the operator nor storage names one, so Spark is assumed. */
  engineSource: 'declared' | 'storage' | 'default';
  release: string | null;
  job: WriterJob;
  /** The writers use non-blocking concurrency control. */
  nonBlocking: boolean;
  /** Null if it is unknown. */
  index: IndexType | null;
  /** The index misses a key that lives only in a log. An unknown index is taken for such a one. */
  looksOnlyInBaseFiles: boolean;
  /** The writers remember file groups outside the table, and would go on writing to one that was replaced. */
  keepsLocationsOutside: boolean;
  /** There are times at which no write is pending. */
  leavesGaps: boolean;
  /** Of a LOCAL timeline. Null if none was declared. */
  timezone: string | null;
}

/** A declaration wins over storage. Where neither tells, each field has the value under which services do no harm. */
export function resolveWriterProfile(declared: WriterDeclaration, signs: WriterSigns): WriterProfile {
  const declaredIndex = indexTypeNamed(declared.index ?? '');
  const declaredEngine =
    engineNamed(declared.engine ?? '') ?? (/flink/i.test(declared.index ?? '') ? 'flink' : null);
  const engine = declaredEngine ?? signs.engine ?? 'spark';
  const isFlink = engine === 'flink';
  const job = declared.job ?? (signs.onlyAppends ? 'append' : 'upsert');
  const nonBlocking = declared.nonBlocking ?? signs.isNonBlocking;
  const defaultIndex = signs.hasBuckets || nonBlocking ? 'BUCKET' : isFlink ? 'FLINK_STATE' : null;
  const index = declaredIndex ?? defaultIndex;
  const lookup = INDEX_LOOKUPS[index ?? 'SIMPLE'];
  const isSparkAtWork = !isFlink || signs.engine === 'spark-streaming' || signs.engine === 'streamer';
  return {
    engine,
    engineSource: declaredEngine ? 'declared' : signs.engine ? 'storage' : 'default',
    release: declared.release ?? null,
    job,
    nonBlocking,
    index,
    // Flink loads its state from logs too, whatever index it is told of. Spark's commits outweigh a declared Flink.
    looksOnlyInBaseFiles: isSparkAtWork && (lookup === 'base-files' || (isFlink && index === 'FLINK_STATE')),
    // Under a bucket index too, a Flink job remembers the file id of each bucket.
    keepsLocationsOutside:
      index === 'HBASE' || index === 'INMEMORY' || (isFlink ? job !== 'append' : lookup === 'outside'),
    leavesGaps: engine === 'spark' && !signs.isBackToBack,
    timezone: declared.timezone ?? null,
  };
}

/** Takes any case, and hyphens for underscores. */
export function indexTypeNamed(text: string): IndexType | null {
  const name = text.trim().toUpperCase().replaceAll('-', '_');
  return INDEX_TYPES.find((type) => type === name) ?? null;
}

/** Also reads free text, such as `Flink 1.18` or `DeltaStreamer`. */
export function engineNamed(text: string): WriterEngine | null {
  if (/flink/i.test(text)) return 'flink';
  if (/streamer/i.test(text)) return 'streamer';
  if (/spark.*stream|structured/i.test(text)) return 'spark-streaming';
  return /spark/i.test(text) ? 'spark' : null;
}
