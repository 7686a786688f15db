import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { completed, type Evidence } from '../service/evidence.ts';

export const METADATA_EVIDENCE: Evidence = {
  baseline: async (table) => ({ done: await metadataServicesOf(table), pending: [] }),
  since: async (table, { done }) => ({
    done: (await metadataServicesOf(table)).filter((each) => !done.includes(each)),
    rest: 'all',
  }),
};

async function metadataServicesOf(table: HudiTable): Promise<string[]> {
  const metadata = await openMetadataTable(table);
  if (!metadata) return [];
  return [
    ...completed(metadata, 'commit').map(({ time }) => `the metadata table's compaction ${time}`),
    ...completed(metadata, 'clean').map(({ time }) => `the metadata table's clean ${time}`),
  ];
}
