import { randomUUID } from 'node:crypto';
import { describe, expect, it, vi } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { LOCATION_FORMS, normalizeLocation } from '../src/location.ts';
import { openWritableStorage } from '../src/open-storage.ts';
import { storageContract } from './storage-contract.ts';

vi.mock('../src/registry.ts', async (original) => {
  const { memoryProvider } = await import('../../../testing/storage/memory-provider.ts');
  return { STORAGE_PROVIDERS: [...(await original()).STORAGE_PROVIDERS, memoryProvider] };
});

describe('a local disk', () => storageContract(() => openWritableStorage(scratchFolder())));

describe('a storage that is added to the registry', () => {
  storageContract(() => openWritableStorage(`memory://lake/${randomUUID()}`));

  it('has its locations normalised, and its scheme offered in help texts', () => {
    expect(normalizeLocation('MEMORY://lake//trips/')).toBe('memory://lake/trips');
    expect(LOCATION_FORMS).toMatch(/ or memory:\/\/ URL$/);
  });
});
