import { RefusedError } from '@laketender/common/errors';

const SERVER = /^thrift:\/\/([\w.-]+):([1-9]\d{0,4})\/?$/;

/** Returns each `HOST:PORT` in a value of `hive.metastore.uris`, and refuses one that is malformed. */
export function metastoreServersIn(uris: string): string[] {
  return uris.split(',').map((uri) => {
    const [, host, port] = SERVER.exec(uri.trim()) ?? [];
    if (host && Number(port) < 65536) return `${host}:${port}`;
    throw new RefusedError(
      `The metastore URIs ${JSON.stringify(uris)} are not of the form thrift://HOST:PORT[,thrift://HOST:PORT].`,
    );
  });
}
