import type { WriterProfile } from '@laketender/contracts/writer-profile';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';

/**
 * From Hudi 1.0 on, Flink reads a merge-on-read table's changes from the files that its compactions write.
 */
export async function needsChangeData(
  { config }: HudiTable,
  writerProfile: () => Promise<WriterProfile>,
): Promise<boolean> {
  const isCaptured = config.properties.get('hoodie.table.cdc.enabled')?.trim().toLowerCase() === 'true';
  return (
    config.features.writers.flinkReadsChangesFromCompactions &&
    isCaptured &&
    (await writerProfile()).engine === 'flink'
  );
}
