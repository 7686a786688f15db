import { LaketenderError, RefusedError } from '@laketender/common/errors';
import { prepareSlice } from '@laketender/engine/merge/prepare-slice';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { slicesRelation, type Relation } from '@laketender/engine/read/relation';
import { isMetaField, type TableSchema } from '@laketender/table-format/avro/table-schema';
import { fileGroupKey, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import { affectedByCommit } from '@laketender/table-format/instants/affected-file-groups';
import { openTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import {
  bookmarkOf,
  earliestOf,
  pointBefore,
  writesSince,
  type Bookmark,
  type LaterWrite,
} from '@laketender/table-format/time-travel/bookmark';
import { presentOf, timelineAt, type Point } from '@laketender/table-format/time-travel/point';
import { TableHistory } from '@laketender/table-format/time-travel/table-history';
import { signedSides } from './signed-sides.ts';

/** A source of a derived table. */
export interface SourceLocation {
  name: string;
  location: string;
  timezone?: string | undefined;
  /** The declared Hudi release of the source's writers. */
  release?: string | undefined;
  /** The point at which to read the source. By default, its latest write. */
  until?: Point | undefined;
  /** The schema that a proposed edit would give the source. Used only to design a derived table. */
  assumed?: TableSchema | undefined;
}

/** A source as one refresh sees it. Its files are listed only once rows are asked for. */
export class SourceTable {
  readonly bookmark: Bookmark;
  private present: Promise<Relation> | undefined;

  private constructor(
    readonly name: string,
    /** The source table, with its timeline cut off at the point that the refresh reads up to. */
    readonly table: HudiTable,
    private readonly stored: HudiTable,
    private readonly assumed: TableSchema | undefined,
  ) {
    this.bookmark = bookmarkOf(table.timeline);
  }

  static async open({
    name,
    location,
    timezone,
    release,
    until,
    assumed,
  }: SourceLocation): Promise<SourceTable> {
    const stored = await openTable(location, { timezone, writer: { release } });
    const timeline = until ? timelineAt(stored.timeline, until) : stored.timeline;
    if (until && presentOf(timeline).time !== until.time)
      throw new LaketenderError(`${name} no longer has the write ${until.time}, at which it was checked.`);
    return new SourceTable(name, { ...stored, timeline }, stored, assumed);
  }

  /**
   * Returns the writes after the bookmark, starting with the first that changes rows. Returns null if a write
   * that the bookmark covers was undone.
   */
  async writesSince(bookmark: Bookmark): Promise<LaterWrite[] | null> {
    const writes = await writesSince(this.table, bookmark);
    const first = writes?.findIndex(({ changesRows }) => changesRows) ?? -1;
    return writes && (first < 0 ? [] : writes.slice(first));
  }

  now(): Promise<Relation> {
    return (this.present ??= this.plan());
  }

  /** Returns rows from before and after these writes, each with its `SIGN`. Unchanged rows cancel out. */
  async sidesOf(writes: LaterWrite[], columns: string[]): Promise<Relation> {
    const after = await this.now();
    const shape = after.shape!;
    const point = pointBefore(this.table.timeline, writes);
    const history = await TableHistory.open(this.stored, earliestOf({ except: [], ...point }));
    const before = history.at(point);
    history.assertComplete(before, before, `What ${this.name} held at the last refresh`);
    const committed = await CommittedFiles.of(before.table);
    const slices = history.slicesAt(before);
    committed.assertNoGroupLost(slices);
    const changed = changedGroups(writes, history.groups);
    const isChanged = ({ partition, fileId }: FileSlice): boolean =>
      changed.has(fileGroupKey(partition, fileId));
    const { parts } = relationOf({ ...shape, committed }, slices.filter(isChanged));
    return signedSides(
      parts,
      { ...after, parts: after.parts.filter(({ slice }) => isChanged(slice!)) },
      columns,
    );
  }

  private async plan(): Promise<Relation> {
    const { table, stored, name } = this;
    const slices =
      table.timeline === stored.timeline ? await latestSlices(table) : await this.earlierSlices();
    const shape = await shapeOf(table, slices);
    if (!shape) throw new RefusedError(`${name} has no columns yet. Try again after its first write.`);
    shape.committed.assertNoGroupLost(slices);
    const relation = relationOf(shape, slices);
    if (!this.assumed) return relation;
    const meta = relation.fields.filter((field) => isMetaField(field.name));
    return { shape, fields: [...meta, ...this.assumed.fields], parts: [] };
  }

  private async earlierSlices(): Promise<FileSlice[]> {
    const history = await TableHistory.open(this.stored, earliestOf(this.bookmark));
    const at = history.at({ ...this.bookmark, by: 'request' });
    history.assertComplete(at, at, `What ${this.name} held when it was checked`);
    return history.slicesAt(at);
  }
}

function relationOf(shape: TableShape, slices: FileSlice[]): Relation {
  return slicesRelation(shape, slices, (slice) => prepareSlice(shape, slice));
}

/**
 * Returns the file groups that the writes changed. A clustering counts only if it has mixed the rows of a
 * changed group with those of other groups.
 */
function changedGroups(writes: LaterWrite[], groups: StoredGroup[]): Set<string> {
  const reached = writes.map(({ commit, changesRows }) => {
    const affected = affectedByCommit(commit);
    const touched = groups.filter(({ partition, fileId }) => affected.touchesGroup(partition, fileId));
    const keys = touched.map(({ partition, fileId }) => fileGroupKey(partition, fileId));
    return { keys, changesRows, mixes: commit.operationType === 'CLUSTER' };
  });
  const changed = new Set(reached.flatMap(({ keys, changesRows }) => (changesRows ? keys : [])));
  for (let size = 0; size < changed.size;) {
    size = changed.size;
    for (const { keys, mixes } of reached)
      if (mixes && keys.some((key) => changed.has(key))) keys.forEach((key) => changed.add(key));
  }
  return changed;
}
