import { randomBytes } from 'node:crypto';
import { inflateRawSync } from 'node:zlib';
import { parsing, RefusedError } from '@laketender/common/errors';
import { avroTypeOf, type AvroType } from './avro-type.ts';
import { checkShape } from './shape.ts';

const MAGIC = Buffer.from('Obj\x01', 'latin1');
const SYNC = { name: 'sync', type: { type: 'fixed', name: 'Sync', size: 16 } };
const HEADER = avroTypeOf({
  type: 'record',
  name: 'Header',
  fields: [{ name: 'meta', type: { type: 'map', values: 'bytes' } }, SYNC],
});
const BLOCK = avroTypeOf({
  type: 'record',
  name: 'Block',
  fields: [{ name: 'count', type: 'int' }, { name: 'data', type: 'bytes' }, SYNC],
});

export function isContainer(bytes: Buffer): boolean {
  return bytes.subarray(0, MAGIC.length).equals(MAGIC);
}

/**
 * Reads the single record of a timeline file, using the schema embedded in the file. Longs are returned as
 * numbers. If `declared` is given, the record must have that shape, and the `required` fields.
 */
export function readContainer(bytes: Buffer, file: string, declared?: object, required?: string[]): unknown {
  return parsing(file, 'its Avro record', () => {
    if (!isContainer(bytes)) throw new Error(bytes.length === 0 ? 'the file is empty' : 'no Avro header');
    const header = decodeAt<{ meta: Record<string, Buffer | undefined> }>(HEADER, bytes, MAGIC.length);
    const codec = header.value.meta['avro.codec']?.toString() ?? 'null';
    if (codec !== 'null' && codec !== 'deflate') {
      throw new RefusedError(`${file} uses the Avro codec ${codec}, which is not supported.`);
    }
    const { data } = decodeAt<{ data: Buffer }>(BLOCK, bytes, header.offset).value;
    const type = typeOf(header.value.meta['avro.schema'] ?? Buffer.alloc(0));
    const { value } = decodeAt(type, codec === 'deflate' ? inflateRawSync(data) : data, 0);
    if (declared) checkShape(value, declared, required);
    return value;
  });
}

export function writeContainer(schema: object, record: object): Buffer {
  const sync = randomBytes(16);
  return Buffer.concat([
    MAGIC,
    HEADER.toBuffer({ meta: { 'avro.schema': Buffer.from(JSON.stringify(schema)) }, sync }),
    BLOCK.toBuffer({ count: 1, data: avroTypeOf(schema, 'number').toBuffer(record), sync }),
  ]);
}

let latest: { schema: Buffer; type: AvroType } | undefined;

/** A timeline's files mostly carry the same schema, and comparing its bytes is quicker than looking it up. */
function typeOf(schema: Buffer): AvroType {
  if (!latest?.schema.equals(schema)) latest = { schema, type: avroTypeOf(String(schema), 'number') };
  return latest.type;
}

function decodeAt<T>(type: AvroType, bytes: Buffer, offset: number): { value: T; offset: number } {
  const decoded = type.decode(bytes, offset);
  if (decoded.offset < 0) throw new Error('it is cut short');
  return decoded;
}
