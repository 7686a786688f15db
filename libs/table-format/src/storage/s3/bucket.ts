import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { GetObjectCommandInput, S3ClientConfig } from '@aws-sdk/client-s3';
import { connect, type Connection } from './connection.ts';
import { isMissing, isNamed, statusOf } from './failure.ts';

export interface BucketOptions {
  /** In place of what the environment says. */
  client?: S3ClientConfig;
  /** How long a fenced delete stays valid, which is the longest that a takeover waits for one. */
  deleteSeconds?: number;
}

/** A key that ends with `/` is a folder's marker, or stands for the keys below it. */
export interface ListedObject {
  key: string;
  size: number;
  modifiedMs: number;
}

export interface FetchedObject {
  bytes: Buffer;
  /** Of the whole object. */
  size: number;
  version: string;
  modifiedMs: number;
}

/** The version that an object must have for a write to replace it, null if it must not exist, or no condition. */
export type Expected = string | null | undefined;

const WRITE_ID = 'laketender-write';
const TRIES = 5;
const SAME_TIME_MS = 1500;

/** Requests by key. The SDK repeats one that fails on the way, and its errors pass through. */
export class Bucket {
  readonly name: string;
  readonly deleteSeconds: number;
  private readonly overrides: S3ClientConfig | undefined;
  private connection: Promise<Connection> | undefined;
  private opened: Connection | undefined;

  constructor(name: string, { client, deleteSeconds = 10 }: BucketOptions = {}) {
    this.name = name;
    this.deleteSeconds = deleteSeconds;
    this.overrides = client;
  }

  connect(): Promise<Connection> {
    return (this.connection ??= connect(this.name, this.overrides).then((opened) => (this.opened = opened)));
  }

  /** The store tells its time in whole seconds, so this machine's is the finer one as long as the two agree. */
  now(): number {
    const ours = Date.now();
    const theirs = this.opened?.now() ?? ours;
    return ours >= theirs && ours - theirs <= SAME_TIME_MS ? ours : theirs;
  }

  async list(prefix: string, { isDeep = false, limit = Infinity } = {}): Promise<ListedObject[]> {
    const { client } = await this.connect();
    const found: ListedObject[] = [];
    let next: string | undefined;
    do {
      const page = await client.listObjectsV2({
        ...{ Bucket: this.name, Prefix: prefix, Delimiter: isDeep ? undefined : '/' },
        // XML cannot carry every character that a partition's name can hold.
        ...{ EncodingType: 'url', ContinuationToken: next, MaxKeys: Math.min(limit, 1000) },
      });
      const decode = (key = ''): string =>
        page.EncodingType === 'url' ? decodeURIComponent(key.replaceAll('+', ' ')) : key;
      for (const { Key, Size = 0, LastModified } of page.Contents ?? []) {
        found.push({ key: decode(Key), size: Size, modifiedMs: LastModified?.getTime() ?? 0 });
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
  ): Promise<FetchedObject> {
    const { client } = await this.connect();
    for (let tries = 1; ; tries++) {
      const answer = await client.getObject({ Bucket: this.name, Key: key, ...part });
      try {
        const body = (await answer.Body?.transformToByteArray()) ?? new Uint8Array();
        const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
        const size = Number(answer.ContentRange?.split('/')[1] ?? bytes.length);
        return { bytes, size, version: answer.ETag ?? '', modifiedMs: answer.LastModified?.getTime() ?? 0 };
      } catch (error) {
        // The SDK's retries end where the body begins.
        if (tries === TRIES) throw error;
        await backOff(tries);
      }
    }
  }

  /** Says whether the condition held. */
  async put(key: string, bytes: Uint8Array, expected?: Expected): Promise<boolean> {
    const { client } = await this.connect();
    const object = { Bucket: this.name, Key: key, Body: bytes, ContentLength: bytes.length };
    return this.writeOnce(key, (Metadata) =>
      client.putObject({ ...object, Metadata, ...conditionOf(expected) }),
    );
  }

  /**
   * Runs a write that stores the given metadata with its object, and says whether its condition held. A request
   * whose answer was lost is repeated, and then fails on its own effect, which the metadata tells from a rival's.
   */
  async writeOnce(
    key: string,
    write: (metadata: Record<string, string>) => Promise<unknown>,
  ): Promise<boolean> {
    const id = randomUUID();
    for (let tries = 1; ; tries++) {
      try {
        await write({ [WRITE_ID]: id });
        return true;
      } catch (error) {
        const isUnmet = statusOf(error) === 412 || isMissing(error);
        const isRaced = isNamed(error, 'ConditionalRequestConflict');
        if (!isUnmet && !isRaced && !isNamed(error, 'NoSuchUpload')) throw error;
        if ((await this.head(key))?.writeId === id) return true;
        if (isUnmet) return false;
        if (!isRaced || tries === TRIES) throw error;
        await backOff(tries);
      }
    }
  }

  /** Not every store heeds `version`. */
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

export function conditionOf(expected: Expected): { IfNoneMatch: string } | { IfMatch: string | undefined } {
  return expected === null ? { IfNoneMatch: '*' } : { IfMatch: expected };
}

/** Null if the object is missing. */
export async function orNull<T>(request: Promise<T>): Promise<T | null> {
  try {
    return await request;
  } catch (error) {
    if (isMissing(error)) return null;
    throw error;
  }
}

function backOff(tries: number): Promise<void> {
  return sleep(Math.random() * 50 * 2 ** tries);
}
