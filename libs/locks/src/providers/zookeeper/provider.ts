import { LOCK_PREFIX, PROVIDER_PACKAGE, PROVIDER_SETTING } from '../../hudi-settings.ts';
import type { CheckedWriter, LockProvider } from '../../provider.ts';
import { parseUrl, schema, SECURITIES, validate, type ZooKeeperLockSpec } from './spec.ts';

const PREFIX = `${LOCK_PREFIX}zookeeper.`;

/** Hudi's two ZooKeeper providers: one is given its node, and one derives it from the table's path. */
export const zooKeeperLock: LockProvider<typeof schema> = {
  name: 'zookeeper',
  schema,
  url: {
    scheme: 'zookeeper',
    syntax: 'zookeeper://HOST:PORT[,HOST:PORT][/BASE_PATH/LOCK_KEY][?security=SECURITY]',
    parse: parseUrl,
  },
  form: {
    label: 'ZooKeeper lock',
    hint: "For writers that use one of Hudi's ZooKeeper lock providers.",
    fields: [
      {
        name: 'servers',
        label: 'ZooKeeper servers',
        hint: 'HOST:PORT, with commas between them.',
        placeholder: 'zk1:2181,zk2:2181',
        isRequired: true,
      },
      {
        name: 'path',
        label: 'ZooKeeper path',
        hint: "The writers' base path and lock key, such as /hudi/trips.",
        placeholder: "From the table's path",
        isRequired: false,
      },
      {
        name: 'security',
        label: 'Security',
        hint: `What the servers ask for: ${SECURITIES.join(', ')}.`,
        placeholder: 'None',
        isRequired: false,
      },
    ],
  },
  file: null,
  writers: {
    settings: writerSettings,
    notes: ({ path, security }) => [
      ...(path === undefined ? ['This provider needs Hudi 1.0 or later.'] : []),
      ...(security
        ? ["Give the writers' JVMs ZooKeeper's own settings for TLS and SASL, for which Hudi has none."]
        : []),
    ],
    check: (spec, writer) => differingSettings(spec, writer).map((name) => ({ setting: PREFIX + name })),
    waitsInAttempt: true,
    isDeletedOnTimeout: false,
  },
  validate,
  serversOf: ({ servers }) => servers.split(','),
  load: () => import('#node/providers/zookeeper/open'),
};

function writerSettings({ servers, path }: ZooKeeperLockSpec): Record<string, string> {
  const address = { [`${PREFIX}url`]: servers, [`${PREFIX}port`]: /:(\d+)/.exec(servers)?.[1] ?? '2181' };
  if (path === undefined)
    return {
      [PROVIDER_SETTING]: `${PROVIDER_PACKAGE}.ZookeeperBasedImplicitBasePathLockProvider`,
      ...address,
    };
  const cut = path.lastIndexOf('/');
  return {
    [PROVIDER_SETTING]: `${PROVIDER_PACKAGE}.ZookeeperBasedLockProvider`,
    ...address,
    [`${PREFIX}base_path`]: path.slice(0, cut),
    [`${PREFIX}lock_key`]: path.slice(cut + 1),
  };
}

function differingSettings({ servers, path }: ZooKeeperLockSpec, { settings }: CheckedWriter): string[] {
  const given = (name: string): string | undefined => settings.get(PREFIX + name);
  const [, hosts = '', chroot = ''] = /^([^/]*)(.*)$/s.exec(given('url') ?? '') ?? [];
  // Any server of an ensemble leads to the same locks.
  const isShared = hosts
    .split(',')
    .map((host) => (host.includes(':') ? host : `${host}:${given('port') ?? 2181}`))
    .some((host) => servers.toLowerCase().split(',').includes(host.trim().toLowerCase()));
  if (!isShared || (path === undefined && chroot !== '')) return ['url'];
  if (path === undefined) return [];
  if (`${chroot}${given('base_path') ?? ''}` !== path.slice(0, path.lastIndexOf('/'))) return ['base_path'];
  return path.endsWith(`/${given('lock_key') ?? settings.get('hoodie.table.name') ?? ''}`)
    ? []
    : ['lock_key'];
}
