import { featuresOf } from '@laketender/contracts/table-features';
import type { WriterProfile } from '@laketender/contracts/writer-profile';

/** Hudi's writers compact the metadata table after this many delta commits. */
export const METADATA_TRIGGER = 10;
/**
 * The trigger to set in a writer whose metadata table Laketender compacts. The writer reaches it only if
 * Laketender cannot compact.
 */
export const FALLBACK_METADATA_TRIGGER = 50;

/**
 * Whether Laketender compacts the metadata table instead of the writer. A Flink job on Hudi 1.2.0 that starts
 * while that compaction is due runs it first, and then fails at every commit until it has a new JVM.
 */
export function compactsMetadataFor(tableVersion: number, { engine, release }: WriterProfile): boolean {
  const { flinkMayFailAfterMetadataCompaction } = featuresOf(tableVersion).writers;
  return engine === 'flink' && (flinkMayFailAfterMetadataCompaction || release?.startsWith('1.2') === true);
}
