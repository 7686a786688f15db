// The kinds of value that an environment variable can have. Each error message follows the variable's name. Those of
// values that can hold a password do not quote the value.
import { X509Certificate } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { isIP, isIPv4 } from 'node:net';
import { isAbsolute } from 'node:path';
import { messageOf } from '@laketender/common/errors';
import { bytesIn } from '@laketender/common/sizes';
import { normalizeLocation, storageProviderOf } from '@laketender/storage/location';
import type { RedisAddress } from '@laketender/store/connection/redis-connection';
import { z } from 'zod';

const MIN_KEY_LENGTH = 16;
const ADDRESS = /^(?:\[(?<ipv6>[\da-f:.]+)\]|(?<name>[\w.-]+)):(?<port>\d{1,5})$/i;

/** Parses the text with a function that throws what is wrong with it. */
export function parsedBy<T>(parse: (text: string) => T): z.ZodType<T, string> {
  return z.string().transform((text, context) => {
    try {
      return parse(text);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  });
}

export function entriesOf(text: string): string[] {
  return text
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);
}

export function listOf<T>(parse: (entry: string) => T): z.ZodType<T[], string> {
  return parsedBy((text) => entriesOf(text).map(parse));
}

export function wholeNumber(min: number, max = 999_999): z.ZodType<number, string> {
  return parsedBy((text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new Error(`must be a whole number from ${min} to ${max}, and is "${text}".`);
  });
}

export const size = parsedBy((text) => {
  const bytes = bytesIn(text);
  if (bytes !== null) return bytes;
  throw new Error(`must be a size such as 64MB, and is "${text}".`);
});

export function serverUrl(shape: RegExp, example: string): z.ZodString {
  const error = `must be a URL such as ${example}. \`laketender up\` needs no servers.`;
  return z.string({ error }).regex(shape, { error });
}

export const webUrl = parsedBy((text) => {
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return new URL(text);
  throw new Error('must be an http:// or https:// URL.');
});

export const hostsAndPorts = listOf((entry): RedisAddress => {
  const { ipv6, name, port } = ADDRESS.exec(entry)?.groups ?? {};
  const host = ipv6 ?? name;
  if (host === undefined || Number(port) < 1 || Number(port) > 65_535)
    throw new Error('must be HOST:PORT[,HOST:PORT].');
  return { host, port: Number(port) };
});

export const addressRanges = listOf((entry) => {
  const [, address = '', bits = '1'] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(entry) ?? [];
  if (isIP(address) && Number(bits) <= (isIP(address) === 4 ? 32 : 128)) return entry;
  throw new Error(`${entry} is not an IP address, or a range such as 10.0.0.0/8.`);
});

export const tableRoots = listOf((entry) => {
  const root = normalizeLocation(entry);
  if (!storageProviderOf(root).isLocal) return root;
  const isRelative = !isAbsolute(entry) && !entry.startsWith('file:/');
  if (isRelative || statSync(root, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new Error(`${entry} is not the absolute path of a folder, or the URL of a store.`);
  return root;
});

export const secretKeys = parsedBy((text) => {
  const keys = text.split(',').map((key) => key.trim());
  if (keys.join() === '') return [];
  if (keys.every((key) => key.length >= MIN_KEY_LENGTH)) return keys;
  throw new Error(
    `each key needs at least ${MIN_KEY_LENGTH} characters. Make one with \`openssl rand -hex 32\`.`,
  );
});

/** Reads a file of certificates. It is parsed only to check it: TLS would accept any text, and then trust nothing. */
export function certificatesIn(file: string): string {
  const pem = readFileSync(file, 'utf8');
  new X509Certificate(pem);
  return pem;
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}
