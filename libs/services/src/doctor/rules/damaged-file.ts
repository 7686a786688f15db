import { mapConcurrent } from '@laketender/common/concurrency';
import { DamagedFileError } from '@laketender/common/errors';
import { groupBy } from '@laketender/common/group-by';
import { fileNameOf, joinPath, withFile } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { fileGroupKey, latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText } from '@laketender/table-format/timeline/instant';
import { twinsAmong, type DataFile } from '../data-files.ts';
import type { DiagnosticContext } from '../diagnostic-context.ts';
import { faultIn } from '../run-checks.ts';
import { ALL_WORK, type Check, type Violation } from '../violation.ts';

const CONCURRENCY = 8;
const PUT_BACK =
  'Put the file back from a copy, or restore to a savepoint. Until then, neither compact nor clean: older slices may be the only copy of its rows.';

export const damagedFile: Check = {
  rule: 'damaged-file',
  isQuick: false,
  async run(context) {
    const { files } = await context.dataFiles();
    const violations = [
      ...(await ofBaseFiles(context, files)),
      ...ofTwins(files),
      ...(await ofSlices(context)),
    ];
    const first = new Map(violations.toReversed().map((violation) => [violation.subject, violation]));
    return [...first.values()].sort((a, b) => compareText(a.subject, b.subject));
  },
};

export const unownedFiles: Check = {
  rule: 'damaged-file',
  isQuick: false,
  async run(context) {
    const { files } = await context.dataFiles();
    const violations = [...ofUnowned(await context.table(), files), ...files.flatMap(ofUnknown)];
    return violations.sort((a, b) => compareText(a.subject, b.subject));
  },
};

async function ofBaseFiles(context: DiagnosticContext, files: DataFile[]): Promise<Violation[]> {
  const { table, groups } = await context.inventory();
  const current = new Set(
    liveSlicesIn(groups).map(({ partition, baseFile }) => joinPath(partition, baseFile?.name ?? '')),
  );
  const sizes = await committedSizes(table);
  const violations: Violation[] = [];
  const bases = files.filter(({ kind, owner }) => kind === 'base' && owner === 'commit');
  await mapConcurrent(CONCURRENCY, bases, async ({ path, size, instant, modifiedMs }) => {
    const committed = sizes.get(path) ?? size;
    if (committed !== size) {
      violations.push(
        damaged(
          table.storage.describe(path),
          `${path} has ${size} bytes, and the commit ${instant} wrote ${committed}.`,
          current.has(path),
        ),
      );
    } else if (path.endsWith('.parquet') && modifiedMs >= (context.input.wholeBeforeMs ?? -Infinity)) {
      const fault = await faultIn(DamagedFileError, () => withFile(table.storage, path, readParquetFooter));
      if (fault) violations.push(damaged(fault.file, `${fault.message}.`, current.has(path)));
    }
  });
  return violations;
}

/**
 * A write token's fourth number marks a file that Flink rewrote within a commit. Hudi 1.2 records the sum of
 * the sizes of that file's versions.
 */
export const ROLLED_OVER = /_\d+(-\d+){3}_\d+\.\w+$/;

async function committedSizes({ timeline }: HudiTable): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  for (const instant of timeline.completedWrites) {
    for (const [partition, stats] of Object.entries(
      (await timeline.commitMetadata(instant)).partitionToWriteStats,
    )) {
      for (const { path, fileSizeInBytes } of stats)
        if (path && fileSizeInBytes && fileSizeInBytes > 0 && !ROLLED_OVER.test(path))
          sizes.set(joinPath(partition, fileNameOf(path)), fileSizeInBytes);
    }
  }
  return sizes;
}

function ofTwins(files: DataFile[]): Violation[] {
  return twinsAmong(files).map((twins) => ({
    subject: `twins ${twins[0]?.path}`,
    severity: 'critical',
    summary: 'Two committed base files share a file group and an instant, and readers pick either.',
    evidence: `${twins.map(({ path }) => path).join(' and ')}.`,
    cause:
      'A task was retried, or a plan was executed twice, and nothing is left that says which file counts.',
    remedy: 'Compare their rows, and move the wrong one out of the table.',
    holds: ALL_WORK,
  }));
}

function ofUnowned({ config, timeline }: HudiTable, files: DataFile[]): Violation[] {
  const isListed = config.metadataPartitions.includes('files');
  const lastWrite = timeline.completedWrites.at(-1)?.time ?? '';
  const keyOf = ({ partition, fileId }: DataFile): string => fileGroupKey(partition, fileId);
  const good = groupBy(
    files.filter(({ kind, owner }) => kind === 'base' && owner === 'commit'),
    keyOf,
  );
  return files
    .filter(({ owner }) => owner === 'stray' || owner === 'orphan')
    .map((file): Violation => {
      const { path, partition, instant, owner, kind } = file;
      const newest = good.get(keyOf(file))?.reduce((a, b) => (b.instant > a.instant ? b : a));
      const shadowed =
        owner === 'stray' && kind === 'base' && newest && newest.instant <= instant ? newest : undefined;
      // Without a metadata table, readers treat a stray file as committed, and an orphan too once archival
      // has passed its instant.
      const isRead = !isListed && owner === 'stray' && kind === 'base';
      const wouldBeRead = !isListed && owner === 'orphan' && instant < lastWrite;
      return {
        ...(isRead && { holds: ['clustering', 'archival', 'deduplication'] }),
        ...(wouldBeRead && { holds: ['archival'] }),
        subject: path,
        severity: shadowed ? 'high' : 'medium',
        summary: shadowed
          ? 'A file that no commit wrote can be read in place of a good one.'
          : 'Some files belong to no commit and no pending write.',
        evidence: `${path}: ${owner === 'stray' ? `the commit ${instant} does not name it` : `there is no commit ${instant}`}${shadowed ? `, and it shadows ${shadowed.name}` : ''}.`,
        cause:
          'A task outlived its job, or an instant was deleted without a rollback. Readers that list storage take such a file for committed, at the latest once archival has passed its time.',
        remedy: 'Set them aside.',
        fix: { kind: 'set-aside', path, partition },
      };
    });
}

function ofUnknown({ path, instant, owner }: DataFile): Violation[] {
  if (owner !== 'unknown') return [];
  return [
    {
      subject: path,
      severity: 'high',
      summary: 'Nothing says whether some old files were committed.',
      evidence: `${path}: neither the metadata table nor the archive knows of ${instant}.`,
      cause: 'A task outlived its job, or the metadata table is wrong and a part of the archive was deleted.',
      remedy: 'Look at their rows, and move the files out of the table if it is right without them.',
      holds: ['metadata-rebuild'],
    },
  ];
}

function liveSlicesIn(groups: StoredGroup[]): FileSlice[] {
  return groups.flatMap((group) => (group.replacedBy ? null : latestSliceOf(group)) ?? []);
}

/**
 * Checks the live slices against the commits, which tell a lost file from one that never existed, and a
 * damaged block from one that a crashing writer tore.
 */
async function ofSlices(context: DiagnosticContext): Promise<Violation[]> {
  const { table, groups } = await context.inventory();
  const committed = await CommittedFiles.of(table);
  const slices = liveSlicesIn(groups);
  const violations: Violation[] = [];
  const note = async (read: () => Promise<unknown>, slice?: FileSlice): Promise<void> => {
    const fault = await faultIn(DamagedFileError, read);
    if (!fault) return;
    const group = slice ? [table.storage.describe(fileGroupKey(slice.partition, slice.fileId))] : [];
    violations.push({ ...damaged(fault.file, `${fault.message}.`, true), about: [fault.file, ...group] });
  };
  if (!context.input.partitions)
    await note(() => Promise.resolve().then(() => committed.assertNoGroupLost(slices)));
  await mapConcurrent(CONCURRENCY, slices, (slice) =>
    note(async () => {
      await committed.blocksOf(slice);
      violations.push(...(await tornBlocksOf(table, slice)));
    }, slice),
  );
  return violations;
}

async function tornBlocksOf({ storage, timeline }: HudiTable, slice: FileSlice): Promise<Violation[]> {
  const { torn } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
  const mayBeGrowing = (instant: string | undefined): boolean =>
    timeline.pendingWrites.some(({ time }) => time === (instant ?? time));
  return torn
    .filter(({ instant }) => !mayBeGrowing(instant))
    .map(({ path, offset }) => ({
      subject: `torn ${path}`,
      severity: 'medium',
      summary: 'A log has a torn block that no commit wrote.',
      evidence: `${path}, at offset ${offset}.`,
      cause: 'A writer died while it wrote the block.',
      remedy: 'None is needed. Readers skip it, and it goes when its slice is compacted and cleaned.',
    }));
}

/** A damaged file blocks work only if it holds current rows. */
function damaged(subject: string, evidence: string, isCurrent: boolean): Violation {
  return {
    subject,
    about: [subject],
    holds: isCurrent ? ALL_WORK : [],
    severity: 'critical',
    summary: 'A committed file is damaged or missing.',
    evidence,
    cause: 'It was cut, overwritten or deleted after its commit: by a late task, by hand, or by storage.',
    remedy: PUT_BACK,
  };
}
