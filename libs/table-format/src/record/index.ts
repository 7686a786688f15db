export * from './bucket.ts';
export { ByteWriter } from './byte-writer.ts';
export * from './change.ts';
export * from './column-types.ts';
export * from './json.ts';
export * from './key-generator.ts';
export * from './record-encoder.ts';
export * from './schema-evolution.ts';
export {
  bytesOf,
  dateText,
  daysOf,
  decimalText,
  doubleOf,
  floatOf,
  textOf,
  timestampOf,
  timestampText,
} from './values.ts';
export * from './wanted-types.ts';
