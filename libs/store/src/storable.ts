import type { Prisma } from './generated/client.ts';

/** An error may quote bytes of a damaged file, and PostgreSQL holds neither NUL nor half of a surrogate pair. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, '\uFFFD');
}

export function storableJson(value: object): Prisma.InputJsonObject {
  const json = JSON.stringify(value, (_key, each: unknown) =>
    typeof each === 'string' ? storable(each) : each,
  );
  return JSON.parse(json) as Prisma.InputJsonObject;
}
