import { RefusedError } from '@laketender/common/errors';
import { line } from '@laketender/common/text-schemas';
import { LOCK_PREFIX, PROVIDER_SETTING } from '@laketender/locks/hudi-settings';
import { lockTaken, type LockContext, type TableLock } from '@laketender/locks/lock';
import { describeOwner, ownerOf, type Owner } from '@laketender/locks/owner';
import { HolderTrackingLock } from '@laketender/locks/protocols/holder-tracking-lock';
import { LockWait } from '@laketender/locks/protocols/lock-wait';
import type { LockProvider } from '@laketender/locks/provider';
import { z } from 'zod';

// A whole lock in one file, as docs/contributing/adding-a-lock.md describes it. Its server is only a name:
// nothing connects to it.

const KEY_SETTING = `${LOCK_PREFIX}example.key`;
const schema = z.strictObject({ provider: z.literal('example'), server: line(200), key: line(200) });

/** The holder of each lock that is taken, by its key. */
const holders = new Map<string, Owner>();
/** Each key that has ever been locked. */
export const lockedKeys = new Set<string>();

export const exampleLock: LockProvider<typeof schema> = {
  name: 'example',
  schema,
  url: {
    scheme: 'ex',
    syntax: 'ex://HOST:PORT/KEY',
    parse(url) {
      const [, server = '', key = ''] = /^ex:\/\/([^/]*)\/(.*)$/.exec(url) ?? [];
      return { provider: 'example', server, key };
    },
  },
  form: {
    label: 'Example lock',
    hint: 'For writers that use ExampleLockProvider.',
    fields: [
      { name: 'server', label: 'Server', hint: 'HOST:PORT', placeholder: 'locks:1', isRequired: true },
      { name: 'key', label: 'Key', hint: KEY_SETTING, placeholder: 'trips', isRequired: true },
    ],
  },
  file: null,
  writers: {
    settings: ({ key }) => ({ [PROVIDER_SETTING]: 'org.example.ExampleLockProvider', [KEY_SETTING]: key }),
    notes: () => ["The example lock needs its jar on the writers' class path."],
    check: ({ key }, { settings }) => (settings.get(KEY_SETTING) === key ? [] : [{ setting: KEY_SETTING }]),
    waitsInAttempt: true,
    isDeletedOnTimeout: false,
  },
  validate({ key }) {
    if (key === '') throw new RefusedError('The example lock needs a key: ex://HOST:PORT/KEY.');
  },
  serversOf: ({ server }) => [server],
  load: async () => ({
    openLock: ({ key }, table, context) => new HolderTrackingLock(lockAt(key, context), table, context),
  }),
};

function lockAt(key: string, context: LockContext): TableLock {
  return {
    async acquire(token, signal) {
      const wait = new LockWait(key, context, signal);
      for (let holder; (holder = holders.get(key));) await wait.pauseFor(describeOwner(holder));
      holders.set(key, ownerOf(token));
      lockedKeys.add(key);
      const isOurs = (): boolean => holders.get(key)?.token === token;
      return {
        async verify() {
          if (!isOurs()) throw lockTaken(key);
        },
        async release() {
          if (isOurs()) holders.delete(key);
        },
      };
    },
    isAbandoned: async () => false,
  };
}
