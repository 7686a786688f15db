import { resolveWriterProfile } from '@laketender/contracts';
import type {
  Decision,
  Facts,
  Finding,
  JobState,
  Lock,
  PendingInstant,
  Service,
  Settings,
  Writer,
  WriterEvidence,
  WriterProfile,
} from '@laketender/contracts';
import { MINUTE } from './words.ts';

/** All that a decision about one table rests on. Times are milliseconds since the epoch. */
export interface Situation {
  now: number;
  facts: Facts;
  observationError: string | null;
  /** What the doctor has found. */
  ailments: Finding[];
  lock: Lock | null;
  writer: Writer;
  writerEvidence: WriterEvidence | null;
  paused: boolean;
  profile: string;
  settings: Settings;
  /** When the operator last changed the table's own settings. What others ran before that is history. */
  managedSince: number;
  /** When those or its profile last changed, which may have mended what made jobs fail. */
  changedAt: number;
  /** Those that have not expired. */
  checkpoints: { name: string; instant: string; expiresAt: number }[];
  /** The latest few of each service, newest first, without dry runs. */
  jobs: PastJob[];
  /** Read by compaction and clustering in the last 24 hours. */
  bytesLastDay: number;
  previous: Pick<Decision, 'service' | 'state' | 'dueSince'>[];
}

export interface PastJob {
  service: Service;
  state: JobState;
  reason: string;
  code?: string | null;
  endedAt: number | null;
  /** From the receipt of a job that succeeded. */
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
