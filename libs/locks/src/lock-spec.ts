import { RefusedError } from '@laketender/common/errors';
import { useOneOf } from '@laketender/common/text-schemas';
import { z } from 'zod';
import type { LockProvider } from './provider.ts';
import { LOCK_PROVIDERS } from './registry.ts';

const NAMES = LOCK_PROVIDERS.map(({ name }) => name);
const [FIRST, ...OTHERS] = LOCK_PROVIDERS;

export const lockSchema = z.discriminatedUnion(
  'provider',
  [FIRST.schema, ...OTHERS.map(({ schema }) => schema)],
  {
    error: ({ input }) =>
      typeof input === 'object' && input !== null && 'provider' in input
        ? `${JSON.stringify(input.provider)} is not supported: ${useOneOf(NAMES)}`
        : 'must be an object such as {"provider": "filesystem"}',
  },
);

/** The lock that a table's writers use, as its operator declares it. */
export type LockSpec = z.infer<typeof lockSchema>;

/** A provider seen from outside. Give its methods only the specs that name it. */
export type AnyLockProvider = LockProvider<z.ZodType<LockSpec>>;

const PROVIDERS = LOCK_PROVIDERS as readonly AnyLockProvider[];

/** The locks that writers can share with us, which are all but `none`. */
export const SHARED_LOCKS = PROVIDERS.filter(({ writers }) => writers !== null);

export function findLockProvider(name: string): AnyLockProvider | undefined {
  return PROVIDERS.find((provider) => provider.name === name);
}

/** Returns a lock's provider, and refuses an unknown one by name. */
export function lockProviderOf({ provider: name }: { provider: string }): AnyLockProvider {
  return findLockProvider(name) ?? refuseUnknown(name, NAMES);
}

/** Reads the value of `--lock`: a provider's name, or its URL. */
export function parseLockSpec(text: string): LockSpec {
  const scheme = text.replace(/:.*/s, '');
  const provider =
    PROVIDERS.find(({ name, url }) => (url ? url.scheme === scheme : name === text)) ??
    refuseUnknown(
      scheme,
      PROVIDERS.map(({ name, url }) => (url ? `${url.scheme}://` : name)),
    );
  const spec = provider.url?.parse(text) ?? provider.schema.parse({ provider: text });
  provider.validate?.(spec);
  return spec;
}

/** Returns the folder that is declared for a lock's file, if the lock has such a field and it is set. */
export function lockFolderOf(spec: { provider: string }): string | undefined {
  const field = findLockProvider(spec.provider)?.file?.folderField;
  const fields: Record<string, string | undefined> = spec;
  return field && fields[field];
}

/** Returns the spec with its file in `folder`. A lock that has no such field is returned as it is. */
export function withLockFolder(spec: LockSpec, folder: string): LockSpec {
  const field = lockProviderOf(spec).file?.folderField;
  return field ? { ...spec, [field]: folder } : spec;
}

function refuseUnknown(name: string, supported: readonly string[]): never {
  throw new RefusedError(`The lock provider ${name} is not supported (supported: ${supported.join(', ')}).`);
}
