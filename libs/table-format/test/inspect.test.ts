import { describe, expect, it } from 'vitest';
import { caseOf, copyOfTable, TABLES } from '../../../testing/tables.ts';
import { inspectTable } from '../src/file-system-view/inspect.ts';
import { openTable } from '../src/table/hudi-table.ts';

const byText = (key) => (a, b) => (key(a) < key(b) ? -1 : 1);
const byGroup = byText((slice) => `${slice.partition}/${slice.fileId}`);
const byTime = byText((instant) => instant.time + instant.action);

describe.each(TABLES.filter((name) => !caseOf(name).refused))('%s', (name) => {
  it('has the timeline and the file slices that Hudi lists', async () => {
    const hudi = caseOf(name);
    const ours = await inspectTable(await openTable(copyOfTable(name)));

    expect(ours).toMatchObject({ type: hudi.type, tableVersion: hudi.tableVersion });
    const instants = [...hudi.completedInstants, ...hudi.pendingInstants];
    expect(ours.timeline.toSorted(byTime)).toEqual(
      instants.map((instant) => ({ ...instant, state: instant.state.toLowerCase() })).sort(byTime),
    );
    const slices = ours.fileSlices.map(({ partition, fileId, baseInstant, baseFile, logFiles }) => ({
      partition,
      fileId,
      baseInstant,
      baseFile,
      logFiles: logFiles.toSorted(),
    }));
    // Hudi counts change data capture files as logs, though they hold no rows of the table.
    const expected = hudi.latestFileSlices.map((slice) => ({
      ...slice,
      logFiles: slice.logFiles.filter((file) => !file.endsWith('cdc')),
    }));
    expect(slices.sort(byGroup)).toEqual(expected.sort(byGroup));
  });
});
