import { groupBy } from '@laketender/common/group-by';
import { joinPath } from '@laketender/storage/storage';
import { archivedReplacements } from '@laketender/table-format/archive/archived-replacements';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import type { DataFile } from '../data-files.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from '../diagnostic-context.ts';
import { HOUR } from '../durations.ts';
import type { Check, Violation } from '../violation.ts';

/** Hudi's default distance between the two bounds of archival. */
const SLACK = 10;

export const replacedFilesReturned: Check = {
  rule: 'replaced-files-remain',
  isQuick: false,
  run: async (context) => ofArchived(context, await committedFilesByGroup(context)),
};

/**
 * Checks only the file groups that a compaction would put beyond repair: those with logs, and no write on the
 * active timeline. A table that is kept compacted has none, which saves each run a scan of the archive.
 */
export const replacedLogsReturned: Check = {
  rule: 'replaced-files-remain',
  isQuick: false,
  async run(context) {
    const { timeline } = await context.table();
    const byGroup = await committedFilesByGroup(context);
    for (const write of timeline.completedWrites) {
      const { partitionToWriteStats } = await timeline.commitMetadata(write);
      for (const [partition, stats] of Object.entries(partitionToWriteStats))
        for (const { fileId } of stats) byGroup.delete(fileGroupKey(partition, fileId ?? ''));
    }
    return ofArchived(context, new Map([...byGroup].filter(([, files]) => endsInLog(files))));
  },
};

export const replacedFilesRemain: Check = {
  rule: 'replaced-files-remain',
  isQuick: false,
  run: async (context) => ofActive(context, await committedFilesByGroup(context)),
};

async function committedFilesByGroup(context: DiagnosticContext): Promise<Map<string, DataFile[]>> {
  const files = (await context.dataFiles()).files.filter(
    ({ kind, owner }) => kind !== 'cdc' && owner === 'commit',
  );
  return groupBy(files, ({ partition, fileId }) => fileGroupKey(partition, fileId));
}

function endsInLog(files: DataFile[]): boolean {
  const bases = files.filter(({ kind }) => kind === 'base');
  return files.some(({ kind, instant }) => kind === 'log' && bases.every((base) => base.instant <= instant));
}

async function ofArchived(
  context: DiagnosticContext,
  byGroup: Map<string, DataFile[]>,
): Promise<Violation[]> {
  const revived = await archivedReplacements(await context.table(), [...byGroup.values()].flat());
  return [...revived].map(([key, { time, laterWrite }]): Violation => {
    const files = byGroup.get(key) ?? [];
    const [{ partition, fileId }] = files as [DataFile];
    const base = {
      subject: key,
      severity: 'critical',
      cause:
        'Only an active replacecommit hides the groups that it replaced. It was archived before a clean had deleted them, or that delete failed.',
    } as const;
    const evidence = `${joinPath(partition, fileId)} was replaced by ${time}, which is archived`;
    return laterWrite === null
      ? {
          ...base,
          summary:
            'Replaced file groups are read again, so their rows are doubled, or visible again after a delete.',
          evidence: `${evidence}.`,
          remedy: 'Delete their files, in a clean that also updates the metadata table.',
          fix: { kind: 'delete-replaced', partition, names: files.map(({ name }) => name) },
          holds: ['compaction', 'clustering', 'deduplication'],
          explains: 'duplicate-keys',
        }
      : {
          ...base,
          summary: 'Replaced file groups are read again, and have been written to since.',
          evidence: `${evidence}, and ${laterWrite} wrote to it.`,
          remedy:
            'They may hold the only copy of later changes, so do not delete them. Rewrite their partitions with one row for each key.',
          holds: ['clustering'],
        };
  });
}

async function ofActive(context: DiagnosticContext, byGroup: Map<string, DataFile[]>): Promise<Violation[]> {
  const { table, groups } = await context.inventory();
  const { keepMax = DOCTOR_DEFAULTS.keepMax, keepHours = 0 } = context.input;
  const writes = table.timeline.completedWrites;
  if (writes.length <= keepMax) return [];
  const due = new Set(writes.slice(0, -Math.max(2, keepMax - SLACK)));
  const violations: Violation[] = [];
  for (const { partition, fileId, replacedBy } of groups) {
    const key = fileGroupKey(partition, fileId);
    if (!replacedBy || !due.has(replacedBy) || !byGroup.has(key)) continue;
    // A replacement within the operator's retained hours is not due for archival, however many commits
    // follow.
    if (keepHours > 0 && (await context.ageOfInstant(replacedBy)) < (keepHours + 1) * HOUR) continue;
    if (replacedBy.time >= (context.slowestCheckpoint ?? '~')) continue;
    violations.push({
      subject: key,
      severity: 'high',
      summary: 'Replaced file groups are not cleaned, though their replacecommit is due for archival.',
      evidence: `${joinPath(partition, fileId)} was replaced by ${replacedBy.time}.`,
      cause:
        'Cleaning is off or behind, or a savepoint keeps them. If a writer archives that commit, they are read again.',
      remedy: 'Clean before anything archives.',
      fix: { kind: 'clean' },
    });
  }
  return violations;
}
