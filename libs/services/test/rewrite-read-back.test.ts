import * as values from '@laketender/engine/parquet/plain-values';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import * as levels from '@laketender/engine/parquet/levels';
import { afterEach, expect, it, vi } from 'vitest';
import { compactTable } from '../../../testing/services.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';

afterEach(() => void vi.restoreAllMocks());

async function expectNoCommit() {
  const path = copyOfTable('v9_mor_backlog');
  const before = filesOf(path);
  await expect(compactTable(path, { lock: { provider: 'none' } })).rejects.toThrow(VerificationError);
  expect(filesOf(path)).toEqual(before);
}

it('commits nothing when the finisher changes one bit of a decimal', async () => {
  const { converterFor } = values;
  vi.spyOn(values, 'converterFor').mockImplementation((leaf, stagedType) => {
    const real = converterFor(leaf, stagedType);
    const flipped = (bytes) => bytes.fill(bytes.at(-1) ^ 1, bytes.length - 1);
    return leaf.path[0] === 'price' ? { ...real, values: (plain) => flipped(real.values(plain)) } : real;
  });
  await expectNoCommit();
});

it('commits nothing when the finisher turns empty collections into nulls', async () => {
  const { decodeLevels } = levels;
  vi.spyOn(levels, 'decodeLevels').mockImplementation((page, count, max) => {
    const decoded = decodeLevels(page, count, max);
    // Only a map's keys have two definition levels, and its values three.
    const isMap = max === 2 || max === 3;
    return isMap && count > 0
      ? { ...decoded, levels: decoded.levels.map((level) => (level === 1 ? 0 : level)) }
      : decoded;
  });
  await expectNoCommit();
});
