import { messageOf } from '@laketender/common/errors';
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { RecordError, type InputRow } from './change.ts';

/** Matches a JSON number that a double might round, or whose zero fraction (as in `1.0`) it would lose. */
const ROUNDABLE_NUMBER = /[:,[]\s*-?(?:[\d.]{16}|\d+\.0+[\s,\]}]|[\d.]+[eE])/;

/** Parses JSON, and keeps every number exact. */
export function parseJson(text: string): unknown {
  try {
    const plain: unknown = JSON.parse(text);
    return ROUNDABLE_NUMBER.test(text) ? parse(text) : plain;
  } catch (error) {
    throw new RecordError(`It is not JSON: ${messageOf(error)}`, { cause: error });
  }
}

export function jsonText(value: unknown): string {
  return stringify(withBase64(value)) ?? 'null';
}

export function isInputRow(value: unknown): value is InputRow {
  if (typeof value !== 'object' || value === null) return false;
  return !Array.isArray(value) && !Buffer.isBuffer(value) && numeralOf(value) === undefined;
}

/** Returns a number's text, or undefined if the value is not a number. */
export function numeralOf(value: unknown): string | undefined {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  return isLosslessNumber(value) && value.constructor !== Object ? value.value : undefined;
}

function withBase64(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString('base64');
  if (Array.isArray(value)) return value.map(withBase64);
  if (!isInputRow(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, withBase64(each)]));
}
