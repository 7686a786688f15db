import type { MessageSource } from '@laketender/contracts/ingestion-sources';
import { SourceError, withSourceInErrors } from '../source-error.ts';
import type { Decoded, Decoder, Entry, Stream } from '../stream.ts';
import { TruncationError } from './change-events.ts';
import { messageDecoder } from './decoder.ts';
import type { TopicFacts } from './topic-facts.ts';

/** A topic of Kafka or RocketMQ, whose partitions or queues are read by offset. */
export interface Topic {
  /** Names the topic in error messages. */
  readonly title: string;
  /**
   * Returns each queue's first offset and the offset after its last. `id` changes if the topic is recreated.
   */
  describe(): Promise<{ id: string; queues: Map<string, { first: bigint; end: bigint }> }>;
  /** Fetches messages from these offsets on, and waits briefly if there are none. */
  fetch(offsets: ReadonlyMap<string, bigint>): Promise<Fetched[]>;
  close(): Promise<void>;
}

export interface Fetched {
  queue: string;
  /** A tombstone has a key and an empty value. */
  messages: { offset: bigint; key?: Buffer | undefined; value: Buffer }[];
  next: bigint;
  end: bigint;
}

interface Position {
  id?: string;
  offsets: Record<string, string>;
  pins?: TopicFacts;
}

const DESCRIBE_EVERY_MS = 5000;

export class QueueStream implements Stream {
  readonly hasMoved = false;
  readonly isCopying = false;
  readonly decoder: Decoder;
  private readonly pins: TopicFacts;
  private readonly offsets: Map<string, bigint>;
  private ends = new Map<string, bigint>();
  private id: string | undefined;
  private describedAt = -Infinity;

  constructor(
    private readonly topic: Topic,
    private readonly source: MessageSource,
    position: unknown,
    keyFields: string[],
  ) {
    const { id, offsets, pins = {} } = (position ?? { offsets: {} }) as Position;
    this.id = id;
    this.offsets = new Map(Object.entries(offsets).map(([queue, offset]) => [queue, BigInt(offset)]));
    this.pins = pins;
    this.decoder = messageDecoder(source, pins, keyFields);
  }

  get position(): Position {
    return {
      id: this.id,
      offsets: Object.fromEntries([...this.offsets].map(([queue, offset]) => [queue, String(offset)])),
      pins: this.pins,
    };
  }

  poll(): Promise<Entry[]> {
    return withSourceInErrors(this.topic.title, async () => {
      if (performance.now() - this.describedAt > DESCRIBE_EVERY_MS) await this.describe();
      // A fetch can fail because a queue's leader has changed, or its oldest messages have been deleted.
      const fetched = await this.fetch().catch(() => this.describe().then(() => this.fetch()));
      await this.decoder.prepare?.(this.payloadsIn(fetched));
      return fetched.flatMap(({ queue, messages, next, end }) => {
        this.offsets.set(queue, next);
        this.ends.set(queue, end);
        return messages.map(({ offset, key, value }) => ({
          place: `${queue}, offset ${offset}`,
          decode: () => this.decode(`${queue}, offset ${offset}`, value, key),
          payload: () => value,
        }));
      });
    });
  }

  acknowledge(): void {}

  lag(): ReturnType<Stream['lag']> {
    const behind = [...this.ends].map(([queue, end]) => Math.max(0, Number(end - this.offsets.get(queue)!)));
    return Promise.resolve({ records: behind.reduce((sum, count) => sum + count, 0), bytes: null });
  }

  close(): Promise<void> {
    return this.topic.close();
  }

  private payloadsIn(fetched: Fetched[]): Buffer[] {
    const hasKeys = this.source.envelope === 'plain';
    return fetched.flatMap(({ messages }) =>
      messages.flatMap(({ key, value }) => (hasKeys && key ? [key, value] : [value])),
    );
  }

  private decode(place: string, value: Buffer, key: Buffer | undefined): Decoded {
    try {
      return this.decoder(value, key);
    } catch (error) {
      if (!(error instanceof TruncationError) || this.source.skipGaps) throw error;
      throw new SourceError(
        `${this.topic.title}, ${place}. ${error.message} Ingest a new snapshot into a new table. To keep the rows and go on, set the source's skipGaps.`,
      );
    }
  }

  private fetch(): Promise<Fetched[]> {
    return this.topic.fetch(new Map([...this.offsets].filter(([queue]) => this.ends.has(queue))));
  }

  /** A new queue is read from its first message. */
  private async describe(): Promise<void> {
    const { id, queues } = await this.topic.describe();
    const gap = (what: string): void => {
      if (!this.source.skipGaps)
        throw new SourceError(
          `${this.topic.title}: ${what}. To go on from its first message, set the source's skipGaps.`,
        );
    };
    if (id !== (this.id ?? id)) {
      gap('it was deleted and made anew');
      this.offsets.clear();
    }
    for (const [queue, { first, end }] of queues) {
      const offset = this.offsets.get(queue) ?? first;
      if (offset < first)
        gap(`${queue} has dropped the offsets ${offset} to ${first - 1n} before we read them`);
      if (offset > end) gap(`${queue} ends at the offset ${end}, though we have read up to ${offset}`);
      this.offsets.set(queue, offset < first || offset > end ? first : offset);
    }
    this.ends = new Map([...queues].map(([queue, { end }]) => [queue, end]));
    [this.id, this.describedAt] = [id, performance.now()];
  }
}
