import { joinPath } from '@laketender/storage/storage';

export const HEARTBEAT_FOLDER = '.hoodie/.heartbeat';

/**
 * The content of a heartbeat that we create for a write which keeps none. Such a heartbeat says nothing about
 * the write's liveness.
 */
export const STAND_IN_HEARTBEAT = Buffer.from('laketender: stand-in');

export function heartbeatPathOf(time: string): string {
  return joinPath(HEARTBEAT_FOLDER, time);
}
