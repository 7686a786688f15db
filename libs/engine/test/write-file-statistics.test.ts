import { writeFileSync } from 'node:fs';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readRanges } from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { encodeCommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import { expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { write } from '../../../testing/writing.ts';

/** Gives the plain long `ts` a logical type in the last commit's schema. Files and statistics keep the long. */
async function label(path, logicalType) {
  const { timeline, storage } = await openTable(path);
  const last = timeline.completedWrites.at(-1);
  const metadata = await timeline.commitMetadata(last);
  const schema = JSON.parse(metadata.extraMetadata.schema);
  schema.fields.find(({ name }) => name === 'ts').type = ['null', { type: 'long', logicalType }];
  const extraMetadata = { ...metadata.extraMetadata, schema: JSON.stringify(schema) };
  const bytes = encodeCommitMetadata({ ...metadata, extraMetadata }, timeline.layout);
  writeFileSync(storage.describe(timeline.pathOf(last)), bytes);
}

async function rangeOf(path, partition) {
  const metadata = await openMetadataTable(await openTable(path));
  for await (const { subject, column, bounds } of readRanges(metadata, 'partition_stats'))
    if (subject === partition && column === 'ts') return bounds;
}

it.each([
  ['v9_mor_rolled_back', 'local-timestamp-millis', 1000n],
  ...inLongForm(
    ['v9_mor_rolled_back', 'local-timestamp-micros', 1_000_000n],
    ['v8_mor_rolled_back', 'local-timestamp-millis', 1000n],
  ),
])('writes to %s after a plain long has become a %s', async (name, logicalType, perSecond) => {
  const path = copyOfTable(name);
  const [{ id, region, note }] = await readValues(path);
  const before = await rangeOf(path, region);
  await label(path, logicalType);

  for (const [key, ts] of [
    [id, '2024-01-01T00:00:00'],
    ['new', '2025-01-01T00:00:00'],
  ]) {
    await write(path, [{ id: key, region, note, ts }], { index: 'SIMPLE' });

    expect((await readValues(path)).find((row) => row.id === key).ts).toContain(ts);
    const { min, max } = await rangeOf(path, region);
    expect(min).toBeLessThanOrEqual(before.min);
    expect(max).toBeGreaterThanOrEqual(BigInt(Date.parse(`${ts}Z`) / 1000) * perSecond);
  }
});
