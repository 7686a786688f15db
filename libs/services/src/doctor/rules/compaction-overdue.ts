import { describeBytes } from '@laketender/common/sizes';
import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { fileGroupKey, logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { groupsClaimedBy } from '@laketender/table-format/instants/pending-services';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { describeDuration } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

const MAX_LOGS = 10;

export const compactionOverdue: Check = {
  rule: 'compaction-overdue',
  isQuick: false,
  async run(context) {
    const { table, groups } = await context.inventory();
    const { timeline } = table;
    const claimed = new Set<string>();
    for (const instant of timeline.pendingWrites)
      for (const key of (await groupsClaimedBy(table, instant)) ?? []) claimed.add(key);
    const modified = new Map(
      (await context.dataFiles()).files.map(({ path, modifiedMs }) => [path, modifiedMs]),
    );
    const blocker = table.config.features.logs.slicedByCompletionTime
      ? undefined
      : timeline.pendingWrites.find(({ action }) => action === 'deltacommit');

    const violations: Violation[] = [];
    for (const { partition, fileId, slices, replacedBy } of groups) {
      const slice = slices.at(-1);
      const key = fileGroupKey(partition, fileId);
      const why = slice && !replacedBy && !claimed.has(key) && (await whyOverdue(context, slice, modified));
      if (!why) continue;
      violations.push({
        subject: key,
        // A file group whose base file is lost looks like one that never had a base file.
        about: slice.baseFile ? [] : [table.storage.describe(key)],
        severity: slice.baseFile ? 'medium' : 'high',
        summary: slice.baseFile
          ? 'Logs have piled up, and every query must merge them.'
          : 'Rows lie only in logs, where read-optimized queries miss them.',
        evidence: `The file group ${joinPath(partition, fileId)} has ${why}.`,
        cause: blocker
          ? `The write ${blocker.time} is pending, and before table version 8 no compaction can be planned behind it.`
          : 'Nothing compacts this table, or not often enough.',
        remedy: `${blocker ? 'Let that write finish, or roll it back. Then compact' : 'Compact'} in plans of bounded size, and give the table a profile that goes on doing so.`,
        fix: { kind: 'compact', partition },
      });
    }
    return violations;
  },
};

async function whyOverdue(
  context: DiagnosticContext,
  slice: FileSlice,
  modified: Map<string, number>,
): Promise<string | undefined> {
  const { partition, baseFile, logFiles } = slice;
  if (logFiles.length >= MAX_LOGS) return `${logFiles.length} log files`;
  if (baseFile && logBytesOf(slice) > baseFile.size / 2)
    return `${describeBytes(logBytesOf(slice))} of logs on a base file of ${describeBytes(baseFile.size)}`;
  const { storage, config, timeline } = await context.table();
  for (const log of logFiles) {
    const age = context.now - (modified.get(joinPath(partition, log.name)) ?? context.now);
    if (age <= context.freshnessMs) continue;
    const isCommitted =
      config.features.logs.namedAfterWrite ||
      (
        await readCommittedBlocks(storage, { partition, logFiles: [log] }, (time) =>
          timeline.isCommitted(time),
        )
      ).blocks.length > 0;
    if (isCommitted) return `a log that was committed ${describeDuration(age)} ago`;
  }
  return undefined;
}
