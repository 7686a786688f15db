import { RefusedError } from '@laketender/common/errors';
import { storageProviderOf } from '@laketender/storage/location';

/** The lock that a table's writers use, as its operator declares it. */
export type LockSpec =
  /** Nothing else writes to the table. */
  | { provider: 'none' }
  /** `path` is the writers' `hoodie.write.lock.filesystem.path`: the folder that holds the file `lock`. */
  | { provider: 'filesystem'; path?: string | undefined }
  /** Hudi's `StorageBasedLockProvider`, for a table on S3. */
  | { provider: 'storage' }
  | ZooKeeperLockSpec;

export interface ZooKeeperLockSpec {
  provider: 'zookeeper';
  /** `HOST:PORT[,HOST:PORT]`, as in the writers' `hoodie.write.lock.zookeeper.url`. */
  servers: string;
  /**
   * `/BASE_PATH/LOCK_KEY`. Absent if the writers use the provider that derives the lock's path from the
   * table's.
   */
  path?: string | undefined;
}

const SUPPORTED = 'supported: none, filesystem, storage, zookeeper';
const SERVER = /^[\w.-]+:([1-9]\d{0,4})$/;

/** Reads `none`, `filesystem`, `storage` or `zookeeper://HOST:PORT[,HOST:PORT][/BASE_PATH/LOCK_KEY]`. */
export function parseLockSpec(text: string): LockSpec {
  if (text === 'none' || text === 'filesystem' || text === 'storage') return { provider: text };
  const provider = text.replace(/:.*/s, '');
  if (provider !== 'zookeeper') {
    throw new RefusedError(`The lock provider ${provider} is not supported (${SUPPORTED}).`);
  }
  const [, servers = '', path] = /^zookeeper:\/\/([^/]*)(\/.*)?$/s.exec(text) ?? [];
  const spec: LockSpec = { provider, servers, ...(path !== undefined && { path }) };
  checkZooKeeper(spec);
  return spec;
}

/** Refuses a lock that is malformed, or that no writer can be using for a table at this location. */
export function checkLockSpec(spec: LockSpec, location: string): void {
  const provider: string = spec.provider;
  switch (spec.provider) {
    case 'none':
      return;
    case 'filesystem':
      if (storageProviderOf(spec.path ?? location).locks.includes('filesystem')) return;
      throw new RefusedError(
        `${spec.path ?? location}: Hudi's file system lock does not work on S3. Declare the lock that the ` +
          'writers use: storage, zookeeper, or a file system lock in a folder that they and we share.',
      );
    case 'storage':
      if (storageProviderOf(location).locks.includes('storage')) return;
      throw new RefusedError(
        `${location}: Hudi offers its storage lock only on object stores, so it would exclude no writer of ` +
          'this table. Declare the lock that they use: filesystem, zookeeper, or none if there are no writers.',
      );
    case 'zookeeper':
      return checkZooKeeper(spec);
    default:
      throw new RefusedError(`${location}: the lock provider ${provider} is not supported (${SUPPORTED}).`);
  }
}

function checkZooKeeper({ servers, path }: ZooKeeperLockSpec): void {
  if (!servers.split(',').every((server) => Number(SERVER.exec(server)?.[1]) < 65536)) {
    throw new RefusedError(
      `The ZooKeeper servers ${JSON.stringify(servers)} are not of the form HOST:PORT[,HOST:PORT].`,
    );
  }
  if (path !== undefined && (!/^(\/[^/\p{Cc}]+)+$/u.test(path) || /\/\.\.?(\/|$)/.test(path))) {
    throw new RefusedError(
      `The ZooKeeper path ${JSON.stringify(path)} is not of the form /BASE_PATH/LOCK_KEY. ` +
        'Leave it out, with its slash, if the writers derive it from the path of the table.',
    );
  }
}
