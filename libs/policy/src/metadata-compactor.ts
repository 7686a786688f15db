import type { WriterProfile } from '@laketender/contracts';

/** Hudi's writers compact the metadata table after this many delta commits. */
export const METADATA_TRIGGER = 10;
/** The trigger of a writer for which we compact the metadata table. It is reached only if we cannot. */
export const FALLBACK_METADATA_TRIGGER = 50;

/**
 * Whether we compact the metadata table in the writer's place. A Flink job on Hudi 1.2.0 that starts while that
 * compaction is due runs it first, and then fails at every commit until it has a new JVM.
 */
export function compactsMetadataFor(tableVersion: number, { engine, release }: WriterProfile): boolean {
  return engine === 'flink' && (tableVersion >= 9 || release?.startsWith('1.2') === true);
}
