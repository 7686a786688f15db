import type { Prisma } from '../generated/client.ts';

/**
 * Replaces NUL and unpaired surrogates, which PostgreSQL cannot store. An error can hold them if it quotes
 * bytes of a damaged file.
 */
export function storable(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, '\uFFFD');
}

export function storableJson(value: object): Prisma.InputJsonObject {
  const json = JSON.stringify(value, (_key, each: unknown) =>
    typeof each === 'string' ? storable(each) : each,
  );
  return JSON.parse(json) as Prisma.InputJsonObject;
}
