import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { ObjectStorage } from '../src/object-store/object-storage.ts';
import { S3Store } from '../src/s3/s3-store.ts';
import { deleteBeforeExpiry } from '../src/s3/expiring-delete.ts';

/** A store on loopback whose bucket is in eu-west-1. `answer` gives the status and error of a request signed for there. */
async function bucketElsewhere(wrongRegionStatus, answer = () => [204, '']) {
  const served: string[] = [];
  const server = createServer((request, response) => {
    const signature = `${request.headers.authorization} ${decodeURIComponent(request.url)}`;
    const isRight = signature.includes('/eu-west-1/s3/');
    const [status, error] = isRight ? answer() : [wrongRegionStatus, '<Code>PermanentRedirect</Code>'];
    if (isRight) served.push(`${request.method} ${request.url.split('?')[0]}`);
    response
      .writeHead(status, { 'x-amz-bucket-region': 'eu-west-1' })
      .end(error && `<Error>${error}</Error>`);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const credentials = { accessKeyId: 'id', secretAccessKey: 'secret' };
  const client = { endpoint: `http://127.0.0.1:${server.address().port}`, region: 'us-east-1', credentials };
  return { store: new S3Store('lake', { client }), served };
}

it.each([301, 400])(
  "follows a %i to the bucket's region with requests at once, presigned ones too",
  async (status) => {
    const { store, served } = await bucketElsewhere(status);
    const keys = ['a', 'b', 'c', 'd'];
    await Promise.all(
      keys.flatMap((key) => [
        store.delete(`plain/${key}`),
        deleteBeforeExpiry(store.bucket, `fenced/${key}`, Date.now()),
      ]),
    );
    expect(served.sort()).toEqual(
      ['fenced', 'plain'].flatMap((kind) => keys.map((key) => `DELETE /lake/${kind}/${key}`)),
    );
  },
);

it("gives the store's own words for a 403", async () => {
  const message = 'User is not authorized to perform: kms:Decrypt';
  const { store } = await bucketElsewhere(301, () => [
    403,
    `<Code>AccessDenied</Code><Message>${message}</Message>`,
  ]);
  await expect(new ObjectStorage(store, 'trips').read('file')).rejects.toThrow(`AccessDenied: ${message}`);
});
