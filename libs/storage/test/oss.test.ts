import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { ObjectStorage } from '../src/object-store/object-storage.ts';
import { openStorage } from '../src/open-storage.ts';
import { S3Store } from '../src/s3/s3-store.ts';
import { isVersioned } from '../src/versioned-storage.ts';

/** OSS has no emulator. This answers plain reads and writes as Alibaba documents its S3 interface. */
async function ossBucket(versioning = '') {
  const objects = new Map();
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    const key = url.split('?')[0];
    const refuse = (status, code) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
    if (url.includes('versioning'))
      return response.end(`<VersioningConfiguration>${versioning}</VersioningConfiguration>`);
    if (method !== 'PUT')
      return objects.has(key)
        ? response.writeHead(200, { etag: '"1"' }).end(objects.get(key))
        : refuse(404, 'NoSuchKey');
    if (headers['if-match'] ?? headers['if-none-match']) return refuse(501, 'NotImplemented');
    if (headers['x-oss-forbid-overwrite'] === 'true' && objects.has(key))
      return refuse(409, 'FileAlreadyExists');
    objects.set(key, body);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const credentials = { accessKeyId: 'id', secretAccessKey: 'secret' };
  const client = { endpoint: `http://127.0.0.1:${server.address().port}`, region: 'oss-test', credentials };
  return new ObjectStorage(new S3Store('lake', { dialect: 'oss', client }), 'trips');
}

it("creates a file once by OSS's own condition, and offers no write by version", async () => {
  const storage = await ossBucket();

  const created = [
    await storage.create('file', Buffer.from('first')),
    await storage.create('file', Buffer.from('second')),
  ];
  await storage.touch('file');

  expect([created, String(await storage.read('file'))]).toEqual([[true, false], 'first']);
  expect([storage.location, isVersioned(storage)]).toEqual(['oss://lake/trips', false]);
});

it('refuses to write in a bucket with versioning, where that condition is ignored', async () => {
  const storage = await ossBucket('<Status>Enabled</Status>');

  await expect(storage.create('file', Buffer.from('first'))).rejects.toMatchObject({
    exitStatus: 3,
    message: expect.stringContaining('has versioning'),
  });
});

it('sends nothing without an endpoint and a key', async () => {
  await expect(openStorage('oss://lake/trips', {}).list('')).rejects.toThrow(
    'OSS needs an endpoint and a key',
  );
});
