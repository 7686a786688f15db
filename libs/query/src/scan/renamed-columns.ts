import { RefusedError } from '@laketender/common/errors';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import {
  namesOfIds,
  readSchemaHistory,
  type IdentifiedField,
} from '@laketender/table-format/table/schema-history';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Guard } from './guard.ts';

/**
 * Extends a guard, which names columns, over the renames of schema-on-read. A column is redacted if it is
 * masked under another of its names, or if it has taken over a name that the view shows. `table` is the table
 * as it is now, and `shape` that of the rows, which can be from the past.
 */
export async function followingRenames(
  guard: Guard,
  table: HudiTable,
  shape: TableShape | null,
): Promise<Guard> {
  const history = await readSchemaHistory(table);
  // Rows from before the history have the names of its first version.
  const columns = (shape?.columnNames.current ?? history[0])?.fields;
  if (!columns) return guard;
  const names = namesOfIds(history);
  const { view } = guard;
  if (view?.filter) refuseSharedNames(view.filter, [...names.values()]);
  const masked = Object.keys({ ...guard.masks, ...view?.masks });
  const otherNamesOf = ({ id, name }: IdentifiedField): string[] =>
    [...(names.get(id) ?? [])].filter((other) => !includes([name], other));
  const isMaskedElsewhere = (column: IdentifiedField): boolean =>
    otherNamesOf(column).some((other) => includes(masked, other));
  const redacted = columns
    .filter((column) => {
      const isShared = history.some(({ fields }) =>
        fields.some((each) => each.id !== column.id && includes([column.name], each.name)),
      );
      // The mask of a name that another column has had can be meant for that column, and show too much.
      if (!isShared) return !includes(masked, column.name) && isMaskedElsewhere(column);
      const wasHidden = otherNamesOf(column).some((other) => view?.columns && !includes(view.columns, other));
      return wasHidden || isMaskedElsewhere(column);
    })
    .map(({ name }) => name);
  // The table's properties can have a key or partition field under its earlier name.
  const current = columns.map(({ name }) => name);
  const unused = columns
    .filter(({ name }) => includes([...masked, ...redacted], name))
    .flatMap(otherNamesOf)
    .filter((other) => !includes(current, other));
  return {
    ...guard,
    masks: { ...withRedacted(guard.masks, redacted), ...redacting([...redacted, ...unused]) },
    view: view && { ...view, masks: withRedacted(view.masks, redacted) },
  };
}

/** A filter on a name that two columns have had can be meant for the other one, and show rows that it should hide. */
function refuseSharedNames(filter: string, namesOfColumns: Iterable<string>[]): void {
  const shared = wordsIn(filter).find(
    (word) => namesOfColumns.filter((names) => includes([...names], word)).length > 1,
  );
  if (shared === undefined) return;
  throw new RefusedError(
    `The view's filter reads ${shared}, a name that more than one column has had. Rename the column to a new name, and filter on that.`,
  );
}

function wordsIn(sql: string): string[] {
  return sql.split(/[^\p{L}\p{N}_]+/u);
}

/** Replaces the masks of these columns, and each expression that may read one of them. */
function withRedacted(masks: Guard['masks'], columns: string[]): Guard['masks'] {
  const replaced = Object.entries(masks).filter(([name, mask]) => {
    const words = typeof mask === 'object' && 'sql' in mask ? wordsIn(mask.sql) : [];
    return [name, ...words].some((word) => includes(columns, word));
  });
  return { ...masks, ...redacting(replaced.map(([name]) => name)) };
}

function redacting(columns: string[]): Guard['masks'] {
  return Object.fromEntries(columns.map((name) => [name, 'redact']));
}

function includes(names: string[], name: string): boolean {
  return names.some((each) => each.toLowerCase() === name.toLowerCase());
}
