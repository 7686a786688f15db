import { isUtf8 } from 'node:buffer';
import { RefusedError } from '@laketender/common/errors';
import { quoted, RecordError, type InputRow, type RowChange } from '@laketender/table-format/record/change';
import { isInputRow, parseJson } from '@laketender/table-format/record/json';
import { columnText } from '@laketender/table-format/record/key-generator';
import { textOf } from '@laketender/table-format/record/values';
import type { MessageFormat } from './message-format.ts';
import type { TopicFacts } from './topic-facts.ts';

/**
 * Interprets the keys of plain messages. A tombstone deletes the row with its key, provided that every
 * message key so far has matched the record key of its row.
 */
export class MessageKeys {
  constructor(
    private readonly fields: string[],
    private readonly form: MessageFormat,
    private readonly pins: TopicFacts,
  ) {}

  /**
   * Sets `pins.hasOtherKeys` if the message key differs from the row's record key. A message key that is a
   * record names its columns, so it needs no check.
   */
  compare(key: Buffer, row: InputRow): void {
    const [field, ...others] = this.fields;
    if (this.pins.hasOtherKeys || field === undefined || others.length > 0) return;
    const own = columnText([], field)(row);
    if (typeof own !== 'string' || own === key.toString()) return;
    const value = this.valueOf(key);
    if (value === undefined || isInputRow(value)) return;
    if (own !== textOf(value, { kind: 'string' })) this.pins.hasOtherKeys = true;
  }

  deleteOf(key: Buffer): RowChange {
    const refuse = (why: string): never => {
      const shown =
        isUtf8(key) && !key.includes(0) ? quoted(key.toString()) : `0x${key.toString('hex', 0, 30)}`;
      throw new RecordError(`It is a tombstone for the key ${shown}, ${why}.`);
    };
    const value = this.valueOf(key) ?? refuse('which cannot be read');
    if (!isInputRow(value) && (this.pins.hasOtherKeys || this.fields.length !== 1))
      refuse(`but the topic's keys are not values of ${this.fields.join(', ')}`);
    const row = isInputRow(value) ? value : nested(this.fields[0]!, value);
    const lacking = this.fields.find((name) => columnText([], name)(row) === undefined);
    if (lacking !== undefined) refuse(`which lacks ${lacking}`);
    return { op: 'delete', row, isInEveryPartition: true };
  }

  /** Kafka's serializers write a key as Avro, as JSON, as text, or as a number of 4 or 8 bytes. */
  private valueOf(key: Buffer): unknown {
    try {
      const registered = this.form.readKey?.(key);
      if (registered !== undefined) return registered;
      if (!isUtf8(key) || key.includes(0))
        return key.length === 8 ? key.readBigInt64BE() : key.length === 4 ? key.readInt32BE() : undefined;
      const text = key.toString();
      const value = /^(\{.*\}|".*")$/s.test(text) ? parseJson(text) : text;
      return isInputRow(value) && 'schema' in value && 'payload' in value ? value.payload : value;
    } catch (error) {
      if (error instanceof RefusedError) return undefined;
      throw error;
    }
  }
}

function nested(path: string, value: unknown): InputRow {
  return path.split('.').reduceRight((inner, name) => ({ [name]: inner }), value) as InputRow;
}
