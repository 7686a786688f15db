import { createHash } from 'node:crypto';
import type { Storage } from '../storage/storage.ts';
import type { Instant } from '../timeline/instant.ts';
import { listTimeline, type Timeline, type TimelineListing } from '../timeline/timeline.ts';

/** A short text by which `movementSince` knows this state of the timeline again. */
export function markOf({ layout, instants }: Timeline): string {
  return markIn(layout.folder, instants);
}

export interface Movement extends TimelineListing {
  /** When the listing began, by `performance.now()`. */
  listedAt: number;
}

/** Null if the timeline has not moved. It costs one listing, and needs nothing but the mark. */
export async function movementSince(storage: Storage, mark: string): Promise<Movement | null> {
  const listedAt = performance.now();
  const { folder, instants } = await listTimeline(storage, mark.slice(mark.indexOf(' ') + 1));
  return markIn(folder, instants) === mark ? null : { folder, instants, listedAt };
}

function markIn(folder: string, instants: readonly Instant[]): string {
  const names = instants.map(({ files, state }) => files[state]).join('/');
  return `${createHash('sha256').update(names).digest('base64url')} ${folder}`;
}
