import type { TableShape } from '@laketender/engine/merge/table-shape';
import { namesOfIds, readSchemaHistory } from '@laketender/table-format/table/schema-history';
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
  const masked = Object.keys({ ...guard.masks, ...view?.masks });
  const redacted = columns.filter(({ id, name }) => {
    if (includes(masked, name)) return false;
    const others = [...(names.get(id) ?? [])].filter((other) => other !== name);
    if (others.some((other) => includes(masked, other))) return true;
    const isShared = history.some(({ fields }) =>
      fields.some((each) => each.id !== id && includes([name], each.name)),
    );
    return isShared && others.some((other) => view?.columns && !includes(view.columns, other));
  });
  return {
    ...guard,
    masks: { ...guard.masks, ...Object.fromEntries(redacted.map(({ name }) => [name, 'redact'])) },
  };
}

function includes(names: string[], name: string): boolean {
  return names.some((each) => each.toLowerCase() === name.toLowerCase());
}
