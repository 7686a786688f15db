import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { parseBaseFileName } from '../file-group/file-name.ts';
import { fileGroupKey } from '../file-group/file-slice.ts';
import { boundaryOfPlan, readCleanMetadata } from '../instants/clean-metadata.ts';
import { cleansOf, readCleanPlan } from '../instants/clean-plan.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { filesOfSlice, replacements, type Inventory } from './inventory.ts';

/** The snapshots from one instant up to, but not including, another lack a slice of this file group. */
export interface MissingSlice {
  group: string;
  from: string;
  until: string;
}

/**
 * Returns the time of the oldest write from which on every snapshot is complete and Hudi allows time travel.
 */
export function oldestReadable(timeline: Timeline, limits: string[]): string | null {
  const limit = limits.reduce((latest, time) => (time > latest ? time : latest), '');
  return timeline.completedWrites.find(({ time }) => time >= limit)?.time ?? null;
}

/** Hudi refuses time travel and savepoints before this time, which it takes from the newest clean alone. */
export async function boundaryOfLastClean(table: HudiTable): Promise<string> {
  const last = cleansOf(table).at(-1);
  if (!last) return '';
  if (last.state !== 'completed') return boundaryOfPlan(await readCleanPlan(table, last));
  return (await readCleanMetadata(table, last))?.earliestCommitToRetain ?? '';
}

export async function pathsInPendingCleans(table: HudiTable): Promise<Set<string>> {
  const toDelete = new Set<string>();
  for (const instant of cleansOf(table).filter(({ state }) => state !== 'completed')) {
    for (const [partition, names] of (await readCleanPlan(table, instant)).files) {
      for (const name of names) toDelete.add(joinPath(partition, name));
    }
  }
  return toDelete;
}

/**
 * Finds the slices that have been cleaned, or will be once the paths in `toDelete` are deleted. A clean by
 * versions records no boundary, and its instant may be archived, so this compares storage with the slices
 * that the commits wrote or built on.
 */
export async function missingSlicesOf(
  { table, groups }: Inventory,
  toDelete: ReadonlySet<string>,
): Promise<MissingSlice[]> {
  const whole = new Map(
    groups.map(({ partition, fileId, slices }) => [
      fileGroupKey(partition, fileId),
      slices
        .filter((slice) => filesOfSlice(slice).every(({ name }) => !toDelete.has(joinPath(partition, name))))
        .map(({ baseInstant }) => baseInstant),
    ]),
  );
  const written = await versionsWritten(table.timeline);
  const replaced = await replacements(table.timeline);
  return [...new Set([...written.keys(), ...replaced.keys()])].flatMap((group) => {
    const kept = whole.get(group) ?? [];
    const known = [...new Set([...(written.get(group) ?? []), ...kept])].sort();
    // A replaced file group with no known slice can be of any age.
    const versions = known.length > 0 ? known : [''];
    return versions.flatMap((from, position) => {
      const until = versions[position + 1] ?? replaced.get(group)?.time;
      return until === undefined || kept.includes(from) ? [] : { group, from, until };
    });
  });
}

async function versionsWritten(timeline: Timeline): Promise<Map<string, string[]>> {
  const versions = new Map<string, string[]>();
  for (const instant of timeline.completedWrites) {
    const { partitionToWriteStats } = await timeline.commitMetadata(instant);
    for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
      for (const { path, prevCommit } of stats) {
        const file = parseBaseFileName(fileNameOf(path ?? ''));
        if (!file) continue;
        const key = fileGroupKey(partition, file.fileId);
        const known = versions.get(key) ?? [];
        versions.set(key, known);
        known.push(file.instant);
        if (prevCommit && /^\d+$/.test(prevCommit)) known.push(prevCommit);
      }
    }
  }
  return versions;
}
