import { randomUUID } from 'node:crypto';
import type { GetObjectCommandInput, S3ServiceException } from '@aws-sdk/client-s3';
import { RefusedError } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import type { ListedObject, ListOptions } from '../object-store/object-store.ts';
import type { SettingsReader, StorageSettings } from '../settings.ts';
import type { ExpectedVersion, VersionedBytes } from '../versioned-storage.ts';
import { connect, type Connection, type ConnectionOptions } from './connection.ts';
import { isMissing, isNamed, statusOf } from './failure.ts';

export interface BucketOptions extends ConnectionOptions {
  /** Without them, the SDK takes everything from the environment. */
  settings?: SettingsReader;
  /** How long a fenced delete stays valid, which is the longest that a takeover waits for one. */
  deleteSeconds?: number;
}

const WRITE_ID = 'laketender-write';
const RETRIES = { maxAttempts: 5, backoff: { firstMs: 50, maxMs: 400 } };
const NO_SETTINGS: StorageSettings = {};

/**
 * Sends requests for one bucket's keys. The SDK retries a request that fails in transit, and its errors pass
 * through unchanged.
 */
export class Bucket {
  readonly name: string;
  readonly deleteSeconds: number;
  private readonly options: BucketOptions;
  private current: { settings: StorageSettings; connection: Promise<Connection> } | undefined;
  private canRefuseOverwrites = false;
  private opened: Connection | undefined;

  constructor(name: string, options: BucketOptions = {}) {
    this.name = name;
    this.deleteSeconds = options.deleteSeconds ?? 10;
    this.options = options;
  }

  /** Connects anew once the settings have changed. */
  async connect(): Promise<Connection> {
    const settings = (await this.options.settings?.()) ?? NO_SETTINGS;
    if (this.current?.settings !== settings)
      this.current = { settings, connection: connect(this.name, settings, this.options) };
    return (this.opened = await this.current.connection);
  }

  now(): number {
    return this.opened?.clock.now() ?? Date.now();
  }

  /** Refuses a bucket of OSS with versioning, which overwrites an object whatever a request says. */
  private async checkRefusesOverwrites(): Promise<void> {
    if (this.options.dialect !== 'oss' || this.canRefuseOverwrites) return;
    const { client } = await this.connect();
    if ((await client.getBucketVersioning({ Bucket: this.name })).Status !== undefined) {
      throw new RefusedError(
        `The bucket ${this.name} has versioning, under which OSS cannot refuse to overwrite a file. Its tables ` +
          'can be observed and read, but not changed.',
      );
    }
    this.canRefuseOverwrites = true;
  }

  async list(
    prefix: string,
    { isDeep = false, limit = Infinity }: ListOptions = {},
  ): Promise<ListedObject[]> {
    const { client } = await this.connect();
    const found: ListedObject[] = [];
    let next: string | undefined;
    do {
      const page = await client.listObjectsV2({
        Bucket: this.name,
        Prefix: prefix,
        Delimiter: isDeep ? undefined : '/',
        // XML cannot carry every character that a partition's name can hold.
        EncodingType: 'url',
        ContinuationToken: next,
        MaxKeys: Math.min(limit, 1000),
      });
      const decode = (key = ''): string =>
        page.EncodingType === 'url' ? decodeURIComponent(key.replaceAll('+', ' ')) : key;
      for (const { Key, Size = 0, LastModified, ETag: version } of page.Contents ?? []) {
        found.push({ key: decode(Key), size: Size, modifiedMs: LastModified?.getTime() ?? 0, version });
      }
      for (const { Prefix } of page.CommonPrefixes ?? []) {
        found.push({ key: decode(Prefix), size: 0, modifiedMs: 0 });
      }
      next = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (next !== undefined && found.length < limit);
    return found;
  }

  async head(key: string): Promise<(ListedObject & { writeId: string | undefined }) | null> {
    const { client } = await this.connect();
    const found = await orNull(client.headObject({ Bucket: this.name, Key: key }));
    if (!found) return null;
    const { ContentLength: size = 0, LastModified, Metadata } = found;
    return { key, size, modifiedMs: LastModified?.getTime() ?? 0, writeId: Metadata?.[WRITE_ID] };
  }

  async get(
    key: string,
    part: Pick<GetObjectCommandInput, 'Range' | 'IfMatch'> = {},
  ): Promise<VersionedBytes> {
    const { client } = await this.connect();
    let isReadingBody = false;
    const fetch = async (): Promise<VersionedBytes> => {
      isReadingBody = false;
      const answer = await client.getObject({ Bucket: this.name, Key: key, ...part });
      isReadingBody = true;
      const body = (await answer.Body?.transformToByteArray()) ?? new Uint8Array();
      const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
      const size = Number(answer.ContentRange?.split('/')[1] ?? bytes.length);
      return { bytes, size, version: answer.ETag ?? '', modifiedMs: answer.LastModified?.getTime() ?? 0 };
    };
    // The SDK retries a failed request, but not a failure while the body is being read.
    return retry(fetch, { ...RETRIES, shouldRetry: () => isReadingBody });
  }

  /** Writes an object, and returns null if the condition failed. If the response was lost, so is the version. */
  async put(
    key: string,
    bytes: Uint8Array,
    expected?: ExpectedVersion,
  ): Promise<{ version: string | undefined } | null> {
    const { client } = await this.connect();
    const object = { Bucket: this.name, Key: key, Body: bytes, ContentLength: bytes.length };
    let version: string | undefined;
    const isWritten = await this.writeOnce(key, async (Metadata) => {
      version = (await client.putObject({ ...object, Metadata, ...conditionOf(expected) })).ETag;
    });
    return isWritten ? { version } : null;
  }

  /**
   * Runs a write that stores the given metadata with its object, and returns whether its condition held. A
   * request whose response was lost is retried, and the retry then fails because the first try took effect. A
   * write id in the metadata tells that case from a write by someone else.
   */
  async writeOnce(
    key: string,
    write: (metadata: Record<string, string>) => Promise<unknown>,
  ): Promise<boolean> {
    await this.checkRefusesOverwrites();
    const id = randomUUID();
    const isRaced = (error: unknown): boolean => isNamed(error, 'ConditionalRequestConflict');
    let wasRepeated = false;
    const attempt = async (): Promise<boolean> => {
      try {
        await write({ [WRITE_ID]: id });
        return true;
      } catch (error) {
        const isUnmet = statusOf(error) === 412 || isMissing(error) || isNamed(error, 'FileAlreadyExists');
        if (!isUnmet && !isRaced(error) && !isNamed(error, 'NoSuchUpload')) throw error;
        wasRepeated ||= (error as Partial<S3ServiceException>).$metadata?.attempts !== 1;
        if (wasRepeated && (await this.head(key))?.writeId === id) return true;
        if (isUnmet) return false;
        throw error;
      }
    };
    return retry(attempt, { ...RETRIES, shouldRetry: isRaced });
  }

  /** Deletes an object. Not every store honours the condition `version`. */
  async delete(key: string, version?: string): Promise<void> {
    const { client } = await this.connect();
    try {
      await client.deleteObject({ Bucket: this.name, Key: key, IfMatch: version });
    } catch (error) {
      if (version !== undefined && statusOf(error) === 501) return this.delete(key);
      if (statusOf(error) !== 412 && !isMissing(error)) throw error;
    }
  }
}

export function conditionOf(
  expected: ExpectedVersion,
): { IfNoneMatch: string } | { IfMatch: string | undefined } {
  return expected === null ? { IfNoneMatch: '*' } : { IfMatch: expected };
}

/** Returns the request's result, or null if the object is missing. */
export async function orNull<T>(request: Promise<T>): Promise<T | null> {
  try {
    return await request;
  } catch (error) {
    if (isMissing(error)) return null;
    throw error;
  }
}
