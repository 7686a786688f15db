import { createHash } from 'node:crypto';
import type { Storage } from '../storage/storage.ts';
import { instantsOf, type Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';

/** A short text by which `hasMovedSince` knows this state of the timeline again. */
export function markOf({ layout, instants }: Timeline): string {
  return markIn(layout.folder, instants);
}

/** It costs one listing, and needs nothing but the mark. */
export async function hasMovedSince(storage: Storage, mark: string): Promise<boolean> {
  const folder = mark.slice(mark.indexOf(' ') + 1);
  return markIn(folder, instantsOf(await storage.listNames(folder))) !== mark;
}

function markIn(folder: string, instants: readonly Instant[]): string {
  const names = instants.map(({ files, state }) => files[state]).join('/');
  return `${createHash('sha256').update(names).digest('base64url')} ${folder}`;
}
