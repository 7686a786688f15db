import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import {
  filesOfSlice,
  type Inventory,
  type StoredFile,
  type StoredGroup,
} from '@laketender/table-format/file-system-view/inventory';
import { compareText } from '@laketender/table-format/timeline/instant';
import { slicesAsOf } from '../savepoint/slices-as-of.ts';
import { boundaryOf, type Retention } from './retention.ts';

/** The files of a superseded slice, which are deleted together. */
export interface ObsoleteSlice {
  partition: string;
  fileId: string;
  /** The first instant whose snapshot does not need these files. */
  supersededAt: string;
  files: StoredFile[];
}

/**
 * Returns the slices that the retention policy allows deleting, in the order in which they were superseded.
 * Does no I/O.
 */
export function obsoleteSlices(inventory: Inventory, retention: Retention): ObsoleteSlice[] {
  const { before } = boundaryOf(inventory.table.timeline, retention);
  if (before === 'none') return [];
  const versions = retention.policy === 'KEEP_LATEST_FILE_VERSIONS' ? retention.versions : 1;
  return supersededSlices(inventory, versions).filter(
    ({ supersededAt }) => before === 'all' || supersededAt < before.time,
  );
}

/**
 * The slices beyond the latest `versions` that no savepoint keeps, even if a pending write may still read
 * them.
 */
export function supersededSlices(inventory: Inventory, versions: number): ObsoleteSlice[] {
  const savepointed = savepointedSlices(inventory);
  return inventory.groups
    .flatMap((group) => obsoleteIn(group, versions, savepointed))
    .sort((a, b) => compareText(a.supersededAt, b.supersededAt));
}

/**
 * Returns the slices that savepoints protect: those with a file that a savepoint names, as in Hudi, and those
 * that a restore to a savepoint would read. A savepoint made during a compaction cannot name the base file
 * that is yet to be written.
 */
export function savepointedSlices({ table, groups, savepoints }: Inventory): Set<FileSlice> {
  const names = new Set(savepoints.flatMap(({ files }) => [...files.values()].flat()));
  return new Set(
    groups.flatMap((group) => [
      ...group.slices.filter((slice) => filesOfSlice(slice).some(({ name }) => names.has(name))),
      ...savepoints.flatMap(({ time }) => slicesAsOf(table.timeline, group, time)),
    ]),
  );
}

export function isCompacting({ compactingFrom }: StoredGroup, { baseInstant }: FileSlice): boolean {
  return compactingFrom !== null && baseInstant >= compactingFrom;
}

function obsoleteIn(group: StoredGroup, versions: number, savepointed: Set<FileSlice>): ObsoleteSlice[] {
  const { partition, fileId, slices, replacedBy, otherFiles } = group;
  if (slices.length === 0)
    return replacedBy ? [{ partition, fileId, supersededAt: replacedBy.time, files: otherFiles }] : [];

  // All the slices that a pending compaction reads or opens count as one version.
  const idle = slices.filter((slice) => !isCompacting(group, slice));
  const kept = replacedBy ? 0 : versions - (idle.length < slices.length ? 1 : 0);
  const homeOf = ({ instant }: StoredFile): FileSlice | undefined =>
    slices.findLast(({ baseInstant }) => baseInstant <= instant) ?? slices[0];
  return idle.slice(0, Math.max(0, idle.length - kept)).flatMap((slice, position) => {
    // Logs whose base file is lost supersede nothing: the slice before them may be the only copy of its rows.
    const successor = slices.find(({ baseFile }, other) => other > position && baseFile);
    const supersededAt = replacedBy?.time ?? successor?.baseInstant;
    if (supersededAt === undefined || savepointed.has(slice)) return [];
    const files = [...filesOfSlice(slice), ...otherFiles.filter((file) => homeOf(file) === slice)];
    return files.length === 0 ? [] : { partition, fileId, supersededAt, files };
  });
}
