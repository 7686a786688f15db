import { LaketenderError } from '@laketender/common/errors';
import type { Writer } from '@laketender/contracts/writers';
import type { LockSpec } from '@laketender/locks/lock-spec';
import type { TableRoots } from '@laketender/security/table-roots';
import { toTableSettings } from '@laketender/store/rows/conversions';
import type { TableRow } from '@laketender/store/rows/models';

/**
 * Returns the path, lock and writer settings for writing rows to a table. Symbolic links may have changed, so
 * the paths are checked against the table roots again.
 */
export async function writablePlaceOf(
  table: Pick<TableRow, 'path' | 'lock' | 'writer' | 'pool' | 'name'>,
  roots: TableRoots,
): Promise<{ path: string; lock: LockSpec; writer: Writer }> {
  const { lock, writer } = toTableSettings({ ...table, paused: false });
  if (!lock)
    throw new LaketenderError(`The table ${table.name} has no lock declared, so nothing may write to it.`);
  return { path: await roots.resolveTable(table.path), lock: await roots.resolveLock(lock), writer };
}
