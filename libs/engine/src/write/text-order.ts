import * as format from '@laketender/table-format';
import type { InputRow } from '@laketender/table-format';

interface Spelt {
  text: string;
  kind: 'double' | 'timestamp';
  value: number;
}

const NUMBER = /^-?\d+(\.\d+)?$/;
const TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/;

/** Hudi compares an ordering field of text by its characters, which is wrong for some spellings of numbers and times. */
export class TextOrder {
  private first: Spelt | undefined;
  private last: Spelt | undefined;

  constructor(private readonly field: string) {}

  /** Throws if the row's value would be ordered wrongly against the first or the one before. */
  checked(row: InputRow): InputRow {
    const spelt = speltOf(row[this.field]);
    if (!spelt) return row;
    const other = [this.last, this.first].find(
      (each) =>
        each?.kind === spelt.kind &&
        format.compareText(each.text, spelt.text) * (each.value - spelt.value) < 0,
    );
    if (other)
      throw new format.RecordError(
        `The ordering field ${this.field} is text, so the lesser of ${format.quoted(other.text)} and ${format.quoted(spelt.text)} would win. ` +
          `For a new table, give its type, as with --column ${this.field}:${spelt.kind}. To order it as text, add --column ${this.field}:string.`,
      );
    this.first ??= spelt;
    this.last = spelt;
    return row;
  }
}

function speltOf(text: unknown): Spelt | undefined {
  if (typeof text !== 'string') return undefined;
  if (NUMBER.test(text)) return { text, kind: 'double', value: Number(text) };
  const [time, , , zone] = TIME.exec(text) ?? [];
  return time ? { text, kind: 'timestamp', value: Date.parse(zone ? time : `${time}Z`) } : undefined;
}
