import { LaketenderError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import type { CleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import type { CleanPlan } from '@laketender/table-format/instants/clean-plan';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { stillListed } from './clean-records.ts';

export async function assertGone({ storage }: HudiTable, plan: CleanPlan): Promise<void> {
  for (const [partition, names] of plan.files) {
    const present = new Set(await storage.listNames(partition));
    const left = names.find((name) => present.has(name));
    if (left === undefined) continue;
    throw new LaketenderError(
      `${storage.describe(joinPath(partition, left))} is still there, though we deleted it.`,
    );
  }
}

export async function assertUnlisted(table: HudiTable, clean: CleanMetadata): Promise<void> {
  const metadata = await openMetadataTable(await reloadTable(table));
  const path = metadata && (await stillListed(metadata, clean));
  if (!path) return;
  throw new LaketenderError(
    `${table.storage.location}: the clean ${clean.time} is complete, but the metadata table still lists ${path}.`,
  );
}
