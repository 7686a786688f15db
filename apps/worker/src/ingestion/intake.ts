import type { IngestionAnswer, Letter } from '@laketender/contracts';
import type { Batch } from '@laketender/engine';
import type { Decoder, Entry } from '@laketender/sources';
import { messageOf, type TypedColumn } from '@laketender/table-format';
import type { Link } from './run-ingestion.ts';

const LETTERS_AT_ONCE = 500;

/** Puts records into a batch. One that does not parse or fit is stored as a dead letter, before the batch is committed. */
export class Intake {
  /** The source's records so far, the rejected ones too. */
  count = 0;
  /** The dead letters that are in the batch. */
  readonly replayed: string[] = [];
  private declared: TypedColumn[] | undefined;

  constructor(
    readonly batch: Batch,
    private readonly decode: Decoder,
    private readonly link: Link,
  ) {}

  async take(entries: Entry[]): Promise<void> {
    await this.finish(entries.flatMap((entry) => this.add(entry) ?? []));
    this.count += entries.length;
  }

  async replay(letters: IngestionAnswer['replays']): Promise<void> {
    const rejected = letters.flatMap(({ id, place, payload }) => {
      const bytes = Buffer.from(payload, 'base64');
      const letter = this.add({ place, decode: () => this.decode(bytes), payload: () => bytes });
      if (!letter) this.replayed.push(id);
      return letter ?? [];
    });
    await this.finish(rejected);
    this.count += letters.length - rejected.length;
  }

  /** Decoding and encoding touch nothing but the record, so any failure of theirs is the record's. */
  private add(entry: Entry): Letter | undefined {
    try {
      const { changes, columns } = entry.decode();
      if (columns && columns !== this.declared) this.batch.declare(columns);
      this.declared = columns;
      this.batch.add(changes);
      return undefined;
    } catch (error) {
      return { place: entry.place, payload: entry.payload().toString('base64'), reason: messageOf(error) };
    }
  }

  private async finish(letters: Letter[]): Promise<void> {
    await this.batch.spill();
    while (letters.length > 0)
      await this.link.report({ kind: 'rejected', letters: letters.splice(0, LETTERS_AT_ONCE) });
  }
}
