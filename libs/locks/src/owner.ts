import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { errorCodeOf } from '@laketender/common/errors';

/**
 * What we write into a lock or a heartbeat. Hudi looks only at whether those files exist, and at their age.
 */
export interface Owner {
  token: string;
  host: string;
  pid: number;
  /**
   * Identifies the PID namespace, since containers can share a host name and still have separate process ids.
   */
  pidSpace: string | null;
  /** The process's start time, which distinguishes it from a later process with the same id. */
  started: string | null;
}

export function ownerOf(token: string): Owner {
  const { pid } = process;
  return { token, host: hostname(), pid, pidSpace: pidSpace(), started: statusOf(pid)?.started ?? null };
}

export function encodeOwner(token: string): Buffer {
  return Buffer.from(JSON.stringify({ laketender: ownerOf(token) }));
}

/** Returns null if Laketender did not write the file. */
export function decodeOwner(bytes: Buffer): Owner | null {
  try {
    const owner = (JSON.parse(bytes.toString()) as { laketender?: Owner } | null)?.laketender;
    return owner && /^[\w-]+$/.test(owner.token) && Number.isInteger(owner.pid) && owner.pid > 0
      ? owner
      : null;
  } catch (error) {
    if (error instanceof SyntaxError) return null;
    throw error;
  }
}

export function describeOwner({ pid, host }: Owner): string {
  return `Laketender process ${pid} on ${host}`;
}

/**
 * True only if the owner ran on this machine and has exited. An owner elsewhere can only be judged by its
 * missed heartbeats.
 */
export function hasExited(owner: Owner): boolean {
  if (owner.host !== hostname() || owner.pidSpace !== pidSpace()) return false;
  try {
    // Signal 0 sends nothing, and only asks whether the process exists.
    process.kill(owner.pid, 0);
  } catch (error) {
    if (errorCodeOf(error) === 'ESRCH') return true;
  }
  const status = statusOf(owner.pid);
  return status !== null && (status.isZombie || (owner.started !== null && status.started !== owner.started));
}

export function pidSpace(): string | null {
  return fromProc(
    () =>
      `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${readlinkSync('/proc/self/ns/pid')}`,
  );
}

function statusOf(pid: number): { isZombie: boolean; started: string | null } | null {
  const line = fromProc(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  if (line === null) return null;
  // The command's name stands in parentheses, and can hold anything.
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
  return { isZombie: fields[0] === 'Z', started: fields[19] ?? null };
}

/**
 * Reads from /proc, and returns null if that fails. Only Linux has these files, and it may hide those of
 * other users.
 */
function fromProc(read: () => string): string | null {
  try {
    return read();
  } catch (error) {
    if (errorCodeOf(error) === undefined) throw error;
    return null;
  }
}
