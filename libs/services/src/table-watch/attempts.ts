import { readOwnedFile } from '@laketender/locks/owned-file';
import type { Storage } from '@laketender/storage/storage';
import { markerFolderOf } from '@laketender/table-format/file-group/markers';
import { readMarkers } from '@laketender/table-format/rollback/marked-files';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from '@laketender/table-format/timeline/heartbeat';
import { isFenceName } from '@laketender/table-format/transaction/fence';

export interface AttemptSigns {
  /** Null for a plan that nobody has begun. */
  attemptBy: 'laketender' | 'other' | null;
  heartbeatMs: number | null;
}

/**
 * Returns who has begun a pending instant, whether or not they are alive. Unlike the rest of an instant's
 * summary, this can change while the timeline does not.
 */
export async function attemptSignsOf(
  storage: Storage,
  { time, state, kind }: { time: string; state: string; kind: string },
  isOurRollback: boolean,
): Promise<AttemptSigns> {
  const file = await readOwnedFile(storage, heartbeatPathOf(time));
  const heartbeat = file && !file.bytes.equals(STAND_IN_HEARTBEAT) ? file : null;
  const heartbeatMs = heartbeat?.modifiedMs ?? null;
  if (heartbeat) return { attemptBy: heartbeat.owner ? 'laketender' : 'other', heartbeatMs };
  if (kind === 'write') return { attemptBy: 'other', heartbeatMs };
  if (isOurRollback) return { attemptBy: 'laketender', heartbeatMs };
  if (state === 'requested') return { attemptBy: null, heartbeatMs };
  const isFenced = (await storage.listNames(markerFolderOf(time))).some(isFenceName);
  return { attemptBy: isFenced ? 'laketender' : 'other', heartbeatMs };
}

/** When a pending write last wrote a marker for a data file. Null if it has written none. */
export async function lastMarkerMsOf(storage: Storage, time: string): Promise<number | null> {
  return (await readMarkers(storage, time)).modifiedMs || null;
}
