import { UnsupportedError } from '@laketender/common/errors';
import { RuleSettings } from '@laketender/engine/merge/rule-settings';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { hasBuckets } from '@laketender/table-format/writers/writer-signs';
import { faultIn } from '../run-checks.ts';

/**
 * Returns a clause that says why the table's duplicate rows cannot be removed, or undefined if they can.
 * `spansGroups` says whether some key is in several file groups.
 */
export async function obstacleToRepair(
  shape: TableShape,
  slices: FileSlice[],
  spansGroups: boolean,
): Promise<string | undefined> {
  const { table } = shape;
  if (table.config.properties.get('hoodie.table.cdc.enabled')?.toLowerCase() === 'true')
    return 'the table keeps change data, which the repair does not write';
  if (spansGroups && (await hasBuckets(table, slices)))
    return "a key is in several buckets, and only the writers' settings say which one is right";
  const refusal = await faultIn(UnsupportedError, () => {
    new RuleSettings(table, []).refuseCustomCode();
    return Promise.resolve(shape.ruleFor(false));
  });
  return refusal && "only the writers' own code can tell which row wins";
}
