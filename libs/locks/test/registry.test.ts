import { randomUUID } from 'node:crypto';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { describe, expect, it, vi } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { lockSchema, parseLockSpec } from '../src/lock-spec.ts';
import { LOCK_PROVIDERS } from '../src/registry.ts';
import { lockContract } from './lock-contract.ts';

// Each of these mocks stands for the one line that adds a provider to its registry.
vi.mock('../src/registry.ts', async (original) => {
  const { exampleLock } = await import('../../../testing/storage/example-lock.ts');
  return { LOCK_PROVIDERS: [...(await original()).LOCK_PROVIDERS, exampleLock] };
});
vi.mock('@laketender/storage/registry', async (original) => {
  const { memoryProvider } = await import('../../../testing/storage/memory-provider.ts');
  return { STORAGE_PROVIDERS: [...(await original()).STORAGE_PROVIDERS, memoryProvider] };
});

const onDisk = () => openWritableStorage(scratchFolder());
const inMemory = () => openWritableStorage(`memory://lake/${randomUUID()}`);
const EXAMPLE = { provider: 'example', server: 'locks:1', key: 'trips' };

describe.each([
  ['the file system lock', () => [{ provider: 'filesystem' }, onDisk()]],
  ['the file system lock in a folder', () => [{ provider: 'filesystem', path: scratchFolder() }, inMemory()]],
  ['the storage lock', () => [{ provider: 'storage' }, inMemory()]],
  ['our own lock on a disk', () => [{ provider: 'none' }, onDisk()]],
  ['our own lock in an object store', () => [{ provider: 'none' }, inMemory()]],
  ['an added lock', () => [EXAMPLE, onDisk()]],
])('%s', (_, fresh) => lockContract(fresh));

it.each(LOCK_PROVIDERS)('the form of $name has each field of its schema', ({ schema, form }) => {
  const fields = Object.entries(schema.shape).filter(([name]) => name !== 'provider');

  expect(form.fields.map(({ name, isRequired }) => [name, isRequired])).toEqual(
    fields.map(([name, field]) => [name, !field.safeParse(undefined).success]),
  );
});

describe('a lock that is added to the registry', () => {
  it('is read from its URL, and validated', () => {
    expect(parseLockSpec('ex://locks:1/trips')).toEqual(EXAMPLE);
    expect(() => parseLockSpec('ex://locks:1/')).toThrow('needs a key');
  });

  it('is a part of the schema', () => {
    expect(lockSchema.parse(EXAMPLE)).toEqual(EXAMPLE);
    expect(lockSchema.safeParse({ provider: 'example' }).success).toBe(false);
  });

  it('is offered in the refusal of an unknown lock', () => {
    expect(() => parseLockSpec('other')).toThrow(', ex://).');
    expect(lockSchema.safeParse({ provider: 'other' }).error.issues[0].message).toMatch(/or "example"$/);
  });
});
