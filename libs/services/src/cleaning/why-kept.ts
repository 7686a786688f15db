import type { Inventory } from '@laketender/table-format/file-system-view/inventory';
import { obsoleteSlices, supersededSlices } from './obsolete-slices.ts';
import type { Retention } from './retention.ts';

/** Says why a table has no file to delete under a retention policy. */
export function whyAllIsKept(inventory: Inventory, retention: Retention): string {
  const withoutSavepoints = { ...inventory, savepoints: [] };
  if (supersededSlices(withoutSavepoints, 1).length === 0) return 'No file slice has been superseded.';
  if (obsoleteSlices(withoutSavepoints, retention).length > 0) {
    const times = inventory.savepoints.map(({ time }) => time).join(', ');
    return `Savepoints keep every file slice that the policy would delete: ${times}.`;
  }
  return `The policy keeps every superseded file slice: ${describe(retention)}.`;
}

function describe(retention: Retention): string {
  switch (retention.policy) {
    case 'KEEP_LATEST_COMMITS':
      return `it retains the latest commits, up to ${retention.commits}`;
    case 'KEEP_LATEST_BY_HOURS': {
      const commits =
        retention.commits === undefined ? '' : `, and the latest commits, up to ${retention.commits}`;
      return `it retains the last ${retention.hours} h${commits}`;
    }
    case 'KEEP_LATEST_FILE_VERSIONS':
      return `it retains the latest versions of each file group, up to ${retention.versions}`;
  }
}
