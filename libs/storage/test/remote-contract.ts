import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { holdingUp, startRelay } from '../../../testing/storage/relay.ts';
import type { TestStore } from '../../../testing/storage/test-store.ts';
import { scratchFolder } from '../../../testing/tables.ts';
import { openWritableStorage } from '../src/open-storage.ts';
import { bytes, FENCE, MIB, staged, storageContract, textAt } from './storage-contract.ts';

const CHANGES = {
  write: (fenced) => fenced.write('kept', bytes('new')),
  create: (fenced) => fenced.create('other', bytes('new')),
  delete: (fenced) => fenced.delete('kept'),
};

/** Declares the tests that every storage behind a network must pass, those of every storage among them. */
export function remoteContract(store: TestStore, traits = {}) {
  storageContract(() => openWritableStorage(store.newLocation()), traits);

  async function relayed(decide) {
    const location = store.newLocation();
    const direct = store.openVia(store.port, location);
    await direct.write('kept', bytes('old'));
    await direct.makeFolder(FENCE);
    const { port } = await startRelay(store.port, decide);
    return { direct, storage: store.openVia(port, location) };
  }

  it('lets no change land that was in the network when its fence was removed', async () => {
    const tries = Object.entries(CHANGES).map(async ([name, change]) => {
      const frozen = holdingUp(store.takesEffect);
      const { direct, storage } = await relayed(frozen.decide);
      const outcome = change(storage.fencedBy(FENCE)).catch((error) => error);
      await frozen.arrived;

      await direct.deleteFolder(FENCE);
      frozen.release();

      expect(await outcome, name).toMatchObject({ code: 'ENOENT' });
      expect([await textAt(direct, 'kept'), await direct.stat('other')], name).toEqual(['old', null]);
    });
    await Promise.all(tries);
  });

  it("does not take its own write for a rival's when the answer is lost", async () => {
    let lost = 0;
    const { direct, storage } = await relayed((call) =>
      store.takesEffect(call) && lost++ === 0 ? 'lose-answer' : 'pass',
    );

    expect(await storage.fencedBy(FENCE).create('other', bytes('ours'))).toBe(true);

    expect([lost > 0, await textAt(direct, 'other')]).toEqual([true, 'ours']);
    expect(await storage.fencedBy(FENCE).create('other', bytes('again'))).toBe(false);
  });

  it.each([503, 'lose-answer'])('repeats a read after the fault %s', async (fate) => {
    let calls = 0;
    const { storage } = await relayed(() => (calls++ === 0 ? fate : 'pass'));

    expect([await textAt(storage, 'kept'), calls]).toEqual(['old', 2]);
  });

  it('moves a file of several parts in behind a fence, and reads its footer and the whole', async () => {
    const storage = openWritableStorage(store.newLocation());
    const content = randomBytes(33 * MIB + 5);
    await storage.makeFolder(FENCE);

    await storage.fencedBy(FENCE).moveIn(staged(content), 'p/file.parquet');

    const file = await storage.open('p/file.parquet');
    expect(await file.read(file.size - 8, 8)).toEqual(content.subarray(-8));
    const copy = await storage.localPath('p/file.parquet', join(scratchFolder(), 'copy'));
    expect(readFileSync(copy).equals(content)).toBe(true);
  });
}
