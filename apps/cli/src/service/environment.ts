import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { messageOf, normalizeLocation, TableRoots } from '@laketender/table-format';

/** A flag or variable that cannot be used. */
export class SettingError extends Error {
  readonly exitStatus = 2;
}

export interface Environment {
  roots: TableRoots;
  observeEveryMs: number;
  leaseMs: number;
}

/** Reads the variables that every role shares. `ownFolders` are allowed besides the table roots. */
export function readEnvironment(...ownFolders: string[]): Environment {
  const roots = tableRoots();
  return {
    roots: new TableRoots(roots && [...roots, ...ownFolders]),
    observeEveryMs: seconds('LAKETENDER_OBSERVE_SECONDS', { fallback: 30, min: 1 }) * 1000,
    leaseMs: seconds('LAKETENDER_LEASE_SECONDS', { fallback: 30, min: 3 }) * 1000,
  };
}

export function serverUrls(): { databaseUrl: string; redisUrl: string } {
  return {
    databaseUrl: url(
      'DATABASE_URL',
      /^postgres(ql)?:\/\//,
      'postgresql://user:password@host:5432/laketender',
    ),
    redisUrl: url('REDIS_URL', /^rediss?:\/\//, 'redis://host:6379'),
  };
}

function tableRoots(): string[] | undefined {
  const list = process.env.LAKETENDER_TABLE_ROOTS;
  // Set but empty allows nothing: a template that came out blank must not open the whole disk.
  if (list === undefined) return undefined;
  const entries = list.split(',').map((entry) => entry.trim());
  return entries.filter(Boolean).map((entry) => {
    try {
      return tableRoot(entry);
    } catch (cause) {
      throw new SettingError(`LAKETENDER_TABLE_ROOTS: ${messageOf(cause)}`, { cause });
    }
  });
}

function tableRoot(entry: string): string {
  const root = normalizeLocation(entry);
  if (!isAbsolute(root)) return root;
  const isRelative = !isAbsolute(entry) && !entry.startsWith('file:/');
  if (isRelative || statSync(root, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new Error(`${entry} is not the absolute path of a folder, or an S3 URL.`);
  }
  return root;
}

export function seconds(name: string, { fallback, min }: { fallback: number; min: number }): number {
  const text = process.env[name];
  if (!text) return fallback;
  if (/^\d{1,6}$/.test(text) && Number(text) >= min) return Number(text);
  throw new SettingError(`${name} must be a whole number from ${min} to 999999, and is "${text}".`);
}

/** The value is never quoted back, since it may hold a password. */
function url(name: string, shape: RegExp, example: string): string {
  const text = process.env[name];
  if (text && shape.test(text)) return text;
  throw new SettingError(`Set ${name} to a URL such as ${example}. \`laketender up\` needs no servers.`);
}
