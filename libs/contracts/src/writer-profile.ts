// The only place that resolves a table's writer profile. This module imports nothing, not even zod, so that
// every layer can import it as `@laketender/contracts/writer-profile`.

export const WRITER_ENGINES = ['spark', 'spark-streaming', 'streamer', 'flink'] as const;
export type WriterEngine = (typeof WRITER_ENGINES)[number];

/**
 * `append` only adds files, as Flink's `write.operation=insert` does. `changelog` is Flink's
 * `changelog.enabled`.
 */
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

/** What the operator declares about the writers. Stored tables may hold free text in `engine` and `index`. */
export interface WriterDeclaration {
  engine?: string | undefined;
  /** The writers' release of Hudi, such as `1.0.2`. */
  release?: string | undefined;
  job?: WriterJob | undefined;
  nonBlocking?: boolean | undefined;
  index?: string | undefined;
  timezone?: string | undefined;
}

/** What storage shows of the writers. */
export interface WriterSigns {
  /** Null if storage does not show the engine, as with a Spark batch job. */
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
  /** `default` means that neither the operator nor storage names an engine, so Spark is assumed. */
  engineSource: 'declared' | 'storage' | 'default';
  release: string | null;
  job: WriterJob;
  /** The writers use non-blocking concurrency control. */
  nonBlocking: boolean;
  /** Null if the index type is unknown. */
  index: IndexType | null;
  /** The index misses a key that exists only in a log file. An unknown index is assumed to do so. */
  looksOnlyInBaseFiles: boolean;
  /** The writers remember file groups outside the table, and would go on writing to one that was replaced. */
  keepsLocationsOutside: boolean;
  /** There are times at which no write is pending. */
  leavesGaps: boolean;
  /** The time zone of a LOCAL timeline. Null if none was declared. */
  timezone: string | null;
}

/**
 * Resolves the writer profile. A declaration wins over what storage shows. A field that neither determines
 * gets the value under which services do no harm.
 */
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
    // Flink loads its state from logs too, whichever index is configured. If storage shows commits by Spark,
    // those count for more than a declaration of Flink.
    looksOnlyInBaseFiles: isSparkAtWork && (lookup === 'base-files' || (isFlink && index === 'FLINK_STATE')),
    // Under a bucket index too, a Flink job remembers the file id of each bucket.
    keepsLocationsOutside:
      index === 'HBASE' || index === 'INMEMORY' || (isFlink ? job !== 'append' : lookup === 'outside'),
    leavesGaps: engine === 'spark' && !signs.isBackToBack,
    timezone: declared.timezone ?? null,
  };
}

/** Parses an index type. Accepts any letter case, and hyphens for underscores. */
export function indexTypeNamed(text: string): IndexType | null {
  const name = text.trim().toUpperCase().replaceAll('-', '_');
  return INDEX_TYPES.find((type) => type === name) ?? null;
}

/** Parses an engine's name. Also accepts free text, such as `Flink 1.18` or `DeltaStreamer`. */
export function engineNamed(text: string): WriterEngine | null {
  if (/flink/i.test(text)) return 'flink';
  if (/streamer/i.test(text)) return 'streamer';
  if (/spark.*stream|structured/i.test(text)) return 'spark-streaming';
  return /spark/i.test(text) ? 'spark' : null;
}
