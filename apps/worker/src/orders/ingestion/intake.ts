import { LaketenderError, messageOf, RefusedError } from '@laketender/common/errors';
import type { IngestionAnswer, Letter } from '@laketender/contracts/ingestion-work';
import type { Batch } from '@laketender/engine/write/batch';
import { SourceError } from '@laketender/sources/source-error';
import type { Decoded, Decoder, Entry } from '@laketender/sources/stream';
import type { TypedColumn } from '@laketender/table-format/record/change';
import type { Link } from './link.ts';

const DEAD_LETTERS_PER_BATCH = 500;
/**
 * How many records are handled together. The values that they leave unchanged are read from the table in one
 * lookup, and held in memory.
 */
const RECORDS_PER_LOOKUP = 2000;

/**
 * Puts records into a batch. A record that does not parse or fit the table is stored as a dead letter, before
 * the batch is committed.
 */
export class Intake {
  /** How many records have come from the source so far, including the rejected ones. */
  count = 0;
  /** The ids of the dead letters that were replayed into the batch. */
  readonly replayed: string[] = [];
  private declared: TypedColumn[] | undefined;

  constructor(
    readonly batch: Batch,
    private readonly decode: Decoder,
    private readonly link: Link,
  ) {}

  async take(entries: Entry[]): Promise<void> {
    await this.finish(await this.addAll(entries, false));
    this.count += entries.length;
  }

  /**
   * Replays dead letters. Among the changes of its key, a replayed record is ordered where its
   * dead letter was.
   */
  async replay({ replays, hasDeadLetters }: IngestionAnswer): Promise<void> {
    this.batch.arrivals.hasDeadLetters ||= hasDeadLetters;
    const entries = replays.map(({ place, payload }): Entry => {
      const bytes = Buffer.from(payload, 'base64');
      return { place, decode: () => this.decode(bytes), payload: () => bytes };
    });
    await this.decode.prepare?.(entries.map((entry) => entry.payload()));
    const rejected = await this.addAll(entries, true);
    const places = new Set(rejected.map(({ place }) => place));
    for (const { id, place } of replays) if (!places.has(place)) this.replayed.push(id);
    await this.finish(rejected);
    this.count += replays.length - places.size;
  }

  private async addAll(entries: Entry[], areReplays: boolean): Promise<Letter[]> {
    const { batch } = this;
    const letters: Letter[] = [];
    for (let start = 0; start < entries.length; start += RECORDS_PER_LOOKUP) {
      const some = entries.slice(start, start + RECORDS_PER_LOOKUP);
      const records = some.map((entry) => decoded(entry, areReplays));
      await batch.recall(records.flatMap((record) => (typeof record === 'string' ? [] : record.changes)));
      for (const [i, entry] of some.entries()) {
        const record = records[i]!;
        const reason =
          typeof record === 'string' ? record : await this.add(record, areReplays ? entry.place : undefined);
        if (reason === undefined) continue;
        letters.push({ place: entry.place, payload: entry.payload().toString('base64'), reason });
        if (!areReplays) batch.arrivals.noteDeadLetter(batch.records, entry.place);
      }
    }
    return letters;
  }

  /** Adds a record to the batch. Returns the reason if the record does not fit the table. */
  private async add({ changes, columns }: Decoded, letter: string | undefined): Promise<string | undefined> {
    try {
      if (columns && columns !== this.declared) await this.batch.adopt(columns);
      this.declared = columns;
      await this.batch.put(changes, letter);
      if (this.batch.spool.isDue) await this.batch.spill();
      return undefined;
    } catch (error) {
      // The batch can read and write storage. A failure there is not the record's fault.
      if (error instanceof LaketenderError && !(error instanceof RefusedError)) throw error;
      return messageOf(error);
    }
  }

  private async finish(letters: Letter[]): Promise<void> {
    await this.batch.spill();
    while (letters.length > 0)
      await this.link.report({ kind: 'rejected', letters: letters.splice(0, DEAD_LETTERS_PER_BATCH) });
  }
}

/**
 * Decodes a record, or returns the reason why it does not parse. Decoding touches nothing else, so any
 * failure other than the source's is the record's fault.
 */
function decoded(entry: Entry, isReplay: boolean): Decoded | string {
  try {
    return entry.decode();
  } catch (error) {
    if (error instanceof SourceError && !isReplay) throw error;
    return messageOf(error);
  }
}
