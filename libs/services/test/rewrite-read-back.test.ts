import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { ColumnBuffer } from '@laketender/engine/decode/column-buffer';
import * as encoding from '@laketender/engine/pages/encode-rows';
import * as bytes from '@laketender/engine/pages/local-bytes';
import * as levels from '@laketender/engine/parquet/levels';
import * as values from '@laketender/engine/parquet/plain-values';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { decodeValues } from '../../../testing/rewrite-paths.ts';
import { compactTable } from '../../../testing/services.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';

afterEach(() => void vi.restoreAllMocks());

async function expectNoCommit(reason = VerificationError) {
  const path = copyOfTable('v9_mor_backlog');
  const before = filesOf(path);
  await expect(compactTable(path, { lock: { provider: 'none' } })).rejects.toThrow(reason);
  expect(filesOf(path)).toEqual(before);
}

it('commits nothing when the finisher changes one bit of a decimal', async () => {
  decodeValues();
  const { converterFor } = values;
  vi.spyOn(values, 'converterFor').mockImplementation((leaf, stagedType) => {
    const real = converterFor(leaf, stagedType);
    const flipped = (bytes) => bytes.fill(bytes.at(-1) ^ 1, bytes.length - 1);
    return leaf.path[0] === 'price' ? { ...real, values: (plain) => flipped(real.values(plain)) } : real;
  });
  await expectNoCommit();
});

it.each([
  ['the finisher', decodeValues],
  ['the page encoder', () => {}],
])('commits nothing when %s turns empty collections into nulls', async (_, choosePath) => {
  choosePath();
  const { encodeLevels } = levels;
  const { drain } = ColumnBuffer.prototype;
  let isStaging = false;
  vi.spyOn(ColumnBuffer.prototype, 'drain').mockImplementation(function () {
    isStaging = true;
    const page = drain.call(this);
    isStaging = false;
    return page;
  });
  // Only a map's keys have two definition levels, and its values three.
  vi.spyOn(levels, 'encodeLevels').mockImplementation((given, max) =>
    encodeLevels(
      !isStaging && (max === 2 || max === 3) ? given.map((level) => (level === 1 ? 0 : level)) : given,
      max,
    ),
  );
  await expectNoCommit();
});

describe('when pages are moved,', () => {
  function changeEncoder(column, change) {
    const { encodeRows } = encoding;
    vi.spyOn(encoding, 'encodeRows').mockImplementation((source, rows) =>
      source.leaf.path[0] === column ? change(encodeRows, source, rows) : encodeRows(source, rows),
    );
  }

  it('commits nothing if one bit of a decimal changes', async () => {
    changeEncoder('price', function* (encodeRows, source, rows) {
      for (const page of encodeRows(source, rows)) {
        page.body[page.body.length - 1] ^= 1;
        yield page;
      }
    });
    await expectNoCommit(/Its column price differs/);
  });

  it.each(['price', 'items'])(
    'commits nothing if the rows of the column %s get out of step',
    async (column) => {
      changeEncoder(column, (encodeRows, source, rows) => encodeRows(source, rows.toReversed()));
      await expectNoCommit(new RegExp(`Its column ${column}\\S* differs`));
    },
  );

  it('commits nothing if a byte changes between a verified chunk and the file', async () => {
    const { blocksOf } = bytes;
    vi.spyOn(bytes, 'blocksOf').mockImplementation(function* (...args) {
      for (const block of blocksOf(...args)) yield block.fill(block.at(-1) ^ 1, block.length - 1);
    });
    await expectNoCommit(/fails its checksum/);
  });
});
