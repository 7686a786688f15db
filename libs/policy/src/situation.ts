import type { Decision, Finding } from '@laketender/contracts/decisions';
import type { Facts, PendingInstant } from '@laketender/contracts/facts';
import type { JobState } from '@laketender/contracts/jobs';
import type { Service } from '@laketender/contracts/services/declarations';
import type { Settings } from '@laketender/contracts/settings';
import { resolveWriterProfile, type WriterProfile } from '@laketender/contracts/writer-profile';
import type { Writer, WriterEvidence } from '@laketender/contracts/writers';
import type { LockSpec } from '@laketender/locks/lock-spec';
import { MINUTE } from './units.ts';

/** All that a decision about one table rests on. Times are milliseconds since the epoch. */
export interface Situation {
  now: number;
  facts: Facts;
  observationError: string | null;
  /** What the doctor has found. */
  doctorFindings: Finding[];
  lock: LockSpec | null;
  writer: Writer;
  writerEvidence: WriterEvidence | null;
  paused: boolean;
  profile: string;
  settings: Settings;
  /** When the operator last changed the table's own settings. External runs before then are ignored. */
  managedSince: number;
  /** When the table's settings or its profile last changed. The change may have fixed failing jobs. */
  changedAt: number;
  /** The consumers' checkpoints that have not expired. */
  checkpoints: { name: string; instant: string; expiresAt: number }[];
  /** The latest few jobs of each service, newest first, without dry runs. */
  jobs: PastJob[];
  /** The bytes that compaction and clustering read in the last 24 hours. */
  bytesLastDay: number;
  previous: Pick<Decision, 'service' | 'state' | 'dueSince'>[];
}

export interface PastJob {
  service: Service;
  state: JobState;
  reason: string;
  code?: string | null;
  endedAt: number | null;
  /** The job's size and duration, from its receipt. Null unless the job succeeded. */
  took: { files: number; bytes: number; ms: number } | null;
}

/** After this long without a heartbeat, Hudi takes a write for dead. */
export const HEARTBEAT_EXPIRY = 2 * MINUTE;

export function aliveUntil({ heartbeatAt, since }: PendingInstant): number {
  return Date.parse(heartbeatAt ?? since) + HEARTBEAT_EXPIRY;
}

export function writerProfileOf({ writer, facts }: Pick<Situation, 'writer' | 'facts'>): WriterProfile {
  return resolveWriterProfile(writer, facts.writerSigns);
}
