import { LOCK_PREFIX, PROVIDER_SETTING } from '../../hudi-settings.ts';
import type { CheckedWriter, LockMismatch, LockProvider } from '../../provider.ts';
import { parseUrl, schema, serversOf, type MetastoreLockSpec } from './spec.ts';

const PREFIX = `${LOCK_PREFIX}hivemetastore.`;

/** Hudi's `HiveMetastoreBasedLockProvider`: an exclusive lock on a table's name in the metastore. */
export const metastoreLock: LockProvider<typeof schema> = {
  name: 'hive-metastore',
  schema,
  url: {
    scheme: 'hms',
    syntax: 'hms://HOST:PORT[,HOST:PORT]/DATABASE/TABLE[?principal=PRINCIPAL]',
    parse: parseUrl,
  },
  form: {
    label: 'Hive metastore lock',
    hint: "For writers that use Hudi's HiveMetastoreBasedLockProvider.",
    fields: [
      {
        name: 'uris',
        label: 'Metastore URIs',
        hint: 'With commas between them.',
        placeholder: 'thrift://metastore:9083',
        isRequired: true,
      },
      {
        name: 'database',
        label: 'Lock database',
        hint: `The writers' ${PREFIX}database.`,
        placeholder: 'sales',
        isRequired: true,
      },
      {
        name: 'table',
        label: 'Lock table',
        hint: `The writers' ${PREFIX}table.`,
        placeholder: 'trips',
        isRequired: true,
      },
      {
        name: 'principal',
        label: 'Kerberos principal',
        hint: "The metastore's own, such as hive/_HOST@REALM.",
        placeholder: 'From hive-site.xml, if any',
        isRequired: false,
      },
    ],
  },
  file: null,
  writers: {
    settings: ({ uris, database, table }) => ({
      [PROVIDER_SETTING]: 'org.apache.hudi.hive.transaction.lock.HiveMetastoreBasedLockProvider',
      [`${PREFIX}uris`]: uris,
      [`${PREFIX}database`]: database,
      [`${PREFIX}table`]: table,
    }),
    notes: () => [
      'The lock of a writer that is killed ends only if the metastore runs its housekeeping of transactions.',
    ],
    check: checkWriter,
    waitsInAttempt: false,
    isDeletedOnTimeout: false,
  },
  validate: (spec) => void serversOf(spec),
  serversOf,
  load: () => import('#node/providers/hive-metastore/open'),
};

function checkWriter(spec: MetastoreLockSpec, { settings }: CheckedWriter): LockMismatch[] {
  // Hive 2 tells the cases of a lock's name apart.
  const names = (['database', 'table'] as const).filter((name) => settings.get(PREFIX + name) !== spec[name]);
  const mismatches = names.map((name) => ({ setting: PREFIX + name }));
  const uris = settings.get(`${PREFIX}uris`)?.toLowerCase();
  if (!uris) {
    const summary = 'The writer takes the metastore of its hive-site.xml, which may not be this one.';
    return [...mismatches, { setting: `${PREFIX}uris`, summary, severity: 'warning' }];
  }
  // All servers of a metastore keep their locks in one database.
  const theirs = uris.split(',').map((uri) => uri.trim().replace(/^thrift:\/\/|\/$/g, ''));
  const isShared = serversOf(spec).some((server) => theirs.includes(server.toLowerCase()));
  return isShared ? mismatches : [...mismatches, { setting: `${PREFIX}uris` }];
}
