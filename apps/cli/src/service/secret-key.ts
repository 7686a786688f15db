import { SettingError } from './variables.ts';

const VARIABLE = 'LAKETENDER_SECRET_KEY';
const MIN_KEY_LENGTH = 16;

/** Reads the keys, and takes them out of the environment, so that no child process inherits them. */
export function takeSecretKeys(): string[] {
  const text = process.env[VARIABLE] ?? '';
  delete process.env[VARIABLE];
  return parseSecretKeys(text, VARIABLE);
}

export function parseSecretKeys(text: string, origin: string): string[] {
  const keys = text.split(',').map((key) => key.trim());
  if (keys.join() === '') return [];
  if (keys.every((key) => key.length >= MIN_KEY_LENGTH)) return keys;
  throw new SettingError(
    `Each key in ${origin} needs at least ${MIN_KEY_LENGTH} characters. Make one with \`openssl rand -hex 32\`.`,
  );
}
