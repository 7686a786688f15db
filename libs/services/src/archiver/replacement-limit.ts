import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { ArchivalLimit } from './limits.ts';

/**
 * Only an active `replacecommit` hides the file groups that it replaced. So it must stay active while a
 * reader can still find one of their files, on storage or in the metadata table.
 */
export async function replacementLimit(
  { storage, timeline }: HudiTable,
  metadata: MetadataTable | null,
  candidates: readonly Instant[],
): Promise<ArchivalLimit | null> {
  const replacements = candidates.filter(({ action }) => action === 'replacecommit');
  const listing = metadata && replacements.length > 0 ? await readFileListing(metadata) : null;
  const groupsByPartition = new Map<string, Map<string, string>>();
  for (const instant of replacements) {
    const { partitionToReplaceFileIds = {} } = await timeline.commitMetadata(instant);
    for (const [partition, fileIds] of Object.entries(partitionToReplaceFileIds)) {
      const groups =
        groupsByPartition.get(partition) ??
        aFileOfEachGroup([
          ...(await storage.listNames(partition)),
          ...(listing?.get(partition)?.keys() ?? []),
        ]);
      groupsByPartition.set(partition, groups);
      const [left] = fileIds.flatMap((fileId) => groups.get(fileId) ?? []);
      if (left === undefined) continue;
      const why = `files that ${instant.time} replaced are not cleaned yet, such as ${joinPath(partition, left)}`;
      return { rule: 'replaced-files', time: instant.time, why };
    }
  }
  return null;
}

function aFileOfEachGroup(names: string[]): Map<string, string> {
  const groups = new Map<string, string>();
  for (const name of names) {
    const log = parseLogFileName(name);
    const file = log ?? parseBaseFileName(name);
    if (file && !log?.isCdc) groups.set(file.fileId, name);
  }
  return groups;
}
