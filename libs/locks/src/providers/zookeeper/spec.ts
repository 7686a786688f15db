import { RefusedError } from '@laketender/common/errors';
import { line, pathSchema, useOneOf } from '@laketender/common/text-schemas';
import { z } from 'zod';

const SERVER = /^[\w.-]+:([1-9]\d{0,4})$/;
export const SECURITIES = ['tls', 'password', 'kerberos', 'tls+password', 'tls+kerberos'] as const;

export const schema = z.strictObject({
  provider: z.literal('zookeeper'),
  servers: line(2048).describe("HOST:PORT[,HOST:PORT], as in the writers' hoodie.write.lock.zookeeper.url."),
  path: pathSchema
    .optional()
    .describe("/BASE_PATH/LOCK_KEY. Leave it out if the writers derive it from the table's path."),
  security: z
    .enum(SECURITIES)
    .optional()
    .describe('What the servers ask for. Passwords and certificates are in variables.'),
});
export type ZooKeeperLockSpec = z.infer<typeof schema>;

export function parseUrl(url: string): ZooKeeperLockSpec {
  const [, servers = '', path, given] =
    /^zookeeper:\/\/([^/]*?)(\/.*?)?(?:\?security=(.*))?$/s.exec(url) ?? [];
  const security = SECURITIES.find((each) => each === given);
  if (given !== security)
    throw new RefusedError(
      `The security ${JSON.stringify(given)} is not supported: ${useOneOf(SECURITIES)}.`,
    );
  return {
    provider: 'zookeeper',
    servers,
    ...(path !== undefined && { path }),
    ...(security && { security }),
  };
}

export function validate({ servers, path }: ZooKeeperLockSpec): void {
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
