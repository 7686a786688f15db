import { createHash } from 'node:crypto';
import type { ShownLock } from '@laketender/hadoop/hive/structs';
import { ownerOf, pidSpace, type Owner } from '../../owner.ts';

// The metastore keeps 128 characters about a lock's client, and puts them into its SQL without escaping them.

const AGENT_INFO = /^laketender ([\w-]+) (\d+) (\d*) (\w+)$/;

export function agentInfoOf(token: string): string {
  const { pid, started } = ownerOf(token);
  return `laketender ${token} ${pid} ${started ?? ''} ${ownPidSpaceHash()}`;
}

/** Returns null if Laketender did not ask for the lock. */
export function ownerIn({ agentInfo = '', hostname = '' }: ShownLock): Owner | null {
  const [, token, pid, started, hash = null] = AGENT_INFO.exec(agentInfo) ?? [];
  if (token === undefined) return null;
  const space = hash === ownPidSpaceHash() ? pidSpace() : hash;
  return { token, host: hostname, pid: Number(pid), started: started || null, pidSpace: space };
}

function ownPidSpaceHash(): string {
  return createHash('sha256').update(String(pidSpace())).digest('hex').slice(0, 16);
}
