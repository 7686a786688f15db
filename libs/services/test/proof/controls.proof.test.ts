import * as checksum from '@laketender/engine/base-file/checksum';
import * as values from '@laketender/engine/parquet/plain-values';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { afterEach, expect, it, vi } from 'vitest';
import { decodeValues } from '../../../../testing/rewrite-paths.ts';
import { commitPointOf, survivesStop } from './faults.ts';
import { Rehearsal } from './rehearsal.ts';
import { scenarioOf } from './scenarios.ts';

// The checks of the crash points can fail: without a safeguard, they do.

afterEach(() => void vi.restoreAllMocks());

/** Its fence gives a staging folder, and stops nothing. */
function unfenced(path) {
  const fencedBy = (folder) =>
    Object.assign(new LocalStorage(path), {
      openStaging: () => new LocalStorage(path).fencedBy(folder).openStaging(),
    });
  return Object.assign(new LocalStorage(path), { fencedBy });
}

it.each(['compaction', 'rollback'])(
  'without the fence, a thawed %s is caught committing again',
  async (service) => {
    const rehearsal = await Rehearsal.of(scenarioOf(service, 9));

    const stop = survivesStop(rehearsal, commitPointOf(rehearsal), unfenced);

    await expect(stop).rejects.toThrow('the table after the thaw');
  },
);

it('without the verification, a compaction that changes a value is caught by its rows', async () => {
  const rehearsal = await Rehearsal.of(scenarioOf('compaction', 9));
  decodeValues();
  const { converterFor } = values;
  vi.spyOn(values, 'converterFor').mockImplementation((leaf, stagedType) => {
    const real = converterFor(leaf, stagedType);
    const flipped = (bytes) => bytes.fill(bytes[0] ^ 1, 0, 1);
    return leaf.path[0] === 'riders' ? { ...real, values: (plain) => flipped(real.values(plain)) } : real;
  });
  const path = rehearsal.copy();
  await expect(rehearsal.run(path)).rejects.toThrow(VerificationError);
  await rehearsal.expectReadable(path);

  vi.spyOn(checksum, 'checksumOf').mockReturnValue('0');
  await rehearsal.run(path);

  await expect(rehearsal.expectReadable(path)).rejects.toThrow('the rows');
});
