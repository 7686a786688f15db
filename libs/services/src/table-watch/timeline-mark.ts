import { createHash } from 'node:crypto';
import type { Storage } from '@laketender/storage/storage';
import type { Instant } from '@laketender/table-format/timeline/instant';
import {
  listTimeline,
  type Timeline,
  type TimelineListing,
} from '@laketender/table-format/timeline/timeline';

/** Returns a short fingerprint of the timeline's state, which `movementSince` compares against. */
export function markOf({ layout, instants }: Timeline): string {
  return markIn(layout.folder, instants);
}

export interface Movement extends TimelineListing {
  /** When the listing began, by `performance.now()`. */
  listedAt: number;
}

/**
 * Returns a new listing if the timeline has changed since `mark`, or null if it has not. It costs one
 * listing, and needs nothing but the mark.
 */
export async function movementSince(storage: Storage, mark: string): Promise<Movement | null> {
  const listedAt = performance.now();
  const { folder, instants } = await listTimeline(storage, mark.slice(mark.indexOf(' ') + 1));
  return markIn(folder, instants) === mark ? null : { folder, instants, listedAt };
}

function markIn(folder: string, instants: readonly Instant[]): string {
  const names = instants.map(({ files, state }) => files[state]).join('/');
  return `${createHash('sha256').update(names).digest('base64url')} ${folder}`;
}
