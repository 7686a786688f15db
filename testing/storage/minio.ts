import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { afterAll, beforeAll } from 'vitest';
import { eventually, Program } from '../service/program.ts';
import { freePort } from '../service/free-port.ts';
import { findProgram } from '../service/servers.ts';
import { copyOfTable } from '../tables.ts';
import { useTestAwsEnvironment } from './aws-environment.ts';
import type { Call } from './relay.ts';
import type { TestStore } from './test-store.ts';

export const BUCKET = 'lake';
export const KMS_KEY = 'lake-key';
const CREDENTIALS = { accessKeyId: 'testkey', secretAccessKey: 'testsecret' };

/** A MinIO of its own, on loopback. While it runs, this process and its children reach it as `s3://`. */
export class Minio implements TestStore {
  readonly lock = { provider: 'storage' } as const;
  port = 0;
  client!: S3;
  private folder = '';
  private program: Program | undefined;

  /** Starts before the file's tests, and stops after them. */
  static forThisFile(): Minio {
    const minio = new Minio();
    beforeAll(() => minio.start());
    afterAll(() => minio.stop());
    return minio;
  }

  /** The settings of a client, which can go by way of another port. */
  clientSettings(port = this.port) {
    const endpoint = `http://127.0.0.1:${port}`;
    return { endpoint, region: 'us-east-1', credentials: CREDENTIALS, forcePathStyle: true };
  }

  /** An empty place in the bucket. */
  newLocation(): string {
    return `s3://${BUCKET}/${randomUUID()}/table`;
  }

  openVia(port: number, location: string) {
    return openWritableStorage(location, { endpoint: `http://127.0.0.1:${port}` });
  }

  takesEffect = ({ method, url }: Call): boolean =>
    (method === 'POST' && url.includes('uploadId=')) ||
    (method === 'DELETE' && url.includes('X-Amz-Signature'));

  /** Uploads a private copy of a test table, and gives its location. */
  copyOf(name: string, location?: string): Promise<string> {
    return this.upload(copyOfTable(name), location);
  }

  async upload(folder: string, location = this.newLocation()): Promise<string> {
    for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      const file = join(entry.parentPath, entry.name);
      if (!entry.isFile() || file.endsWith('.crc')) continue;
      await this.put(`${location}/${relative(folder, file)}`, readFileSync(file));
    }
    return location;
  }

  async put(url: string, Body: Buffer): Promise<void> {
    await this.client.putObject({ Bucket: BUCKET, Key: keyOf(url), Body, ContentLength: Body.length });
  }

  /** Each object below a location, with a hash of its version. Folders' markers are left out. */
  async filesOf(location: string): Promise<Record<string, string>> {
    const Prefix = `${keyOf(location)}/`;
    const files: Record<string, string> = {};
    for await (const page of paginateListObjectsV2({ client: this.client }, { Bucket: BUCKET, Prefix })) {
      for (const { Key = '', ETag, LastModified } of page.Contents ?? []) {
        const version = createHash('md5').update(`${ETag} ${LastModified?.getTime()}`).digest('hex');
        if (!Key.endsWith('/')) files[Key.slice(Prefix.length)] = version;
      }
    }
    return files;
  }

  /** How many multipart uploads of this object are open. MinIO lists them only by their whole key. */
  async openUploadsOf(url: string): Promise<number> {
    const { Uploads = [] } = await this.client.listMultipartUploads({ Bucket: BUCKET, Prefix: keyOf(url) });
    return Uploads.length;
  }

  /** Runs `work` while the store takes connections and answers nothing. */
  async whileFrozen(work: () => Promise<void>): Promise<void> {
    void this.program!.signal('SIGSTOP');
    try {
      await work();
    } finally {
      void this.program!.signal('SIGCONT');
    }
  }

  private async start(): Promise<void> {
    this.folder = mkdtempSync(join(tmpdir(), 'laketender-minio-'));
    this.port = await freePort();
    mkdirSync(join(this.folder, 'data', BUCKET), { recursive: true });
    this.program = new Program(
      findProgram('minio'),
      ['server', '--address', `127.0.0.1:${this.port}`, 'data'],
      {
        cwd: this.folder,
        env: {
          HOME: this.folder,
          MINIO_ROOT_USER: CREDENTIALS.accessKeyId,
          MINIO_ROOT_PASSWORD: CREDENTIALS.secretAccessKey,
          MINIO_KMS_SECRET_KEY: `${KMS_KEY}:${Buffer.alloc(32, 1).toString('base64')}`,
          MINIO_UPDATE: 'off',
          MINIO_BROWSER: 'off',
        },
      },
    );
    useTestAwsEnvironment({ AWS_ENDPOINT_URL: this.clientSettings().endpoint });
    this.client = new S3(this.clientSettings());
    await eventually(() => this.client.headBucket({ Bucket: BUCKET }));
  }

  private async stop(): Promise<void> {
    await this.program?.dispose();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export function keyOf(url: string): string {
  return url.slice(`s3://${BUCKET}/`.length);
}
