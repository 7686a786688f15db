import { RefusedError } from '@laketender/common/errors';
import { line } from '@laketender/common/text-schemas';
import { metastoreServersIn } from '@laketender/hadoop/hive/address';
import { z } from 'zod';

export const schema = z.strictObject({
  provider: z.literal('hive-metastore'),
  uris: line(2048).describe('thrift://HOST:PORT[,thrift://HOST:PORT], as in hive.metastore.uris.'),
  database: line(128).describe("The writers' hoodie.write.lock.hivemetastore.database."),
  table: line(128).describe("The writers' hoodie.write.lock.hivemetastore.table."),
  principal: line(256)
    .optional()
    .describe(
      "The metastore's Kerberos principal, such as hive/_HOST@REALM. By default, what hive-site.xml says.",
    ),
});
export type MetastoreLockSpec = z.infer<typeof schema>;

export function parseUrl(url: string): MetastoreLockSpec {
  const [, servers, database = '', table = '', principal] =
    /^hms:\/\/([^/]+)\/([^/]+)\/([^/?]+)(?:\?principal=(.+))?$/s.exec(url) ?? [];
  if (servers === undefined)
    throw new RefusedError(`${url} is not of the form hms://HOST:PORT/DATABASE/TABLE.`);
  const uris = servers.split(',').map((server) => `thrift://${server}`);
  return {
    provider: 'hive-metastore',
    uris: uris.join(','),
    database,
    table,
    ...(principal && { principal }),
  };
}

export function serversOf({ uris }: MetastoreLockSpec): string[] {
  return metastoreServersIn(uris);
}
