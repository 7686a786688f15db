import { groupBy } from '@laketender/common/group-by';
import { describeBytes } from '@laketender/common/sizes';
import { joinPath } from '@laketender/storage/storage';
import { fileGroupKey, latestSliceOf } from '@laketender/table-format/file-group/file-slice';
import { replacements } from '@laketender/table-format/file-system-view/inventory';
import { hasBuckets } from '@laketender/table-format/writers/writer-signs';
import type { DataFile } from '../data-files.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from '../diagnostic-context.ts';
import type { Check, Violation } from '../violation.ts';

const MAX_SMALL_FILES = 10;
const BUCKET = /^0000\d{4}(?=-)/;

export const badLayout: Check = {
  rule: 'bad-layout',
  isQuick: false,
  async run(context) {
    const { table, groups } = await context.inventory();
    const live = groups.filter(({ replacedBy, slices }) => !replacedBy && slices.length > 0);
    if (await hasBuckets(table, live)) return ofBuckets(context);
    const limit = (context.input.targetFileBytes ?? DOCTOR_DEFAULTS.targetFileBytes) / 4;
    const small = live.filter((group) => (latestSliceOf(group)?.baseFile?.size ?? Infinity) < limit);
    return [...groupBy(small, ({ partition }) => partition)]
      .filter(([, all]) => all.length >= MAX_SMALL_FILES)
      .map(([partition, all]) => ({
        subject: `small ${partition}`,
        severity: 'medium',
        summary: 'Partitions have many small files, which slow every query.',
        evidence: `${partition || 'The table'} has ${all.length} base files under ${describeBytes(limit)}.`,
        cause:
          'The writers insert in small batches without filling up their small files, and nothing clusters them.',
        remedy:
          'Cluster the partitions that have had no write for an hour, and give the table a profile that goes on doing so.',
        fix: { kind: 'cluster', partition },
      }));
  },
};

/**
 * Finds buckets with several file groups. It uses the listing, as a writer does to find a bucket's file
 * group.
 */
async function ofBuckets(context: DiagnosticContext): Promise<Violation[]> {
  const { timeline } = await context.table();
  const replaced = await replacements(timeline);
  const visible = (await context.dataFiles()).files.filter(
    ({ kind, partition, fileId, instant }) =>
      kind !== 'cdc' &&
      BUCKET.test(fileId) &&
      timeline.isCommitted(instant) &&
      !replaced.has(fileGroupKey(partition, fileId)),
  );
  const buckets = groupBy(visible, ({ partition, fileId }) =>
    joinPath(partition, BUCKET.exec(fileId)?.[0] ?? ''),
  );
  return [...buckets].flatMap(([bucket, files]): Violation[] => {
    const groups = [...groupBy(files, ({ fileId }) => fileId).values()];
    if (groups.length < 2) return [];
    const violation: Violation = {
      subject: bucket,
      severity: 'critical',
      summary: 'A bucket has two file groups, so writes to it fail and its keys can be doubled.',
      evidence: `The bucket ${bucket} has ${groups.map(describe).join(', and ')}.`,
      cause:
        'Two writers created the bucket side by side, without a common lock, or a failed task left one group behind.',
      remedy:
        'A group that no commit wrote can be set aside. If both were committed, overwrite the partition with one row for each key.',
    };
    const uncommitted = groups.filter((group) => group.every(({ owner }) => owner === 'stray')).flat();
    return [
      violation,
      ...uncommitted.map(({ path, partition }): Violation => ({
        ...violation,
        subject: path,
        evidence: `No commit wrote ${path}.`,
        fix: { kind: 'set-aside', path, partition },
      })),
    ];
  });
}

function describe(files: DataFile[]): string {
  const times = [...new Set(files.map(({ instant }) => instant))].sort();
  return `${files[0]?.fileId}, from ${times.length > 1 ? `${times[0]} to ${times.at(-1)}` : times[0]}`;
}
