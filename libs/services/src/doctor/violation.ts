import type { DoctorRule } from '@laketender/contracts/doctor-rules';
import type { DiagnosticContext } from './diagnostic-context.ts';

export const SEVERITIES = ['critical', 'high', 'medium', 'information'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** One thing that is wrong with one file, instant or partition. */
export interface Violation {
  /** What the fault is about. It stays the same from one reading of the table to the next. */
  subject: string;
  severity: Severity;
  /** The same text for all faults of a kind, which are reported as one finding. */
  summary: string;
  evidence: string;
  cause: string;
  remedy: string;
  /** The automatic repair. Without one, a person must carry out the `remedy`. */
  fix?: Fix | undefined;
  /**
   * The work that would make the fault worse or permanent. Such work is refused to every caller, and is not
   * offered as a repair.
   */
  holds?: readonly Work[] | undefined;
  /**
   * The full names of the files or file groups, or the instant times, that the fault concerns. A later rule's
   * fault about any of them counts as an effect of this one.
   */
  about?: string[] | undefined;
  /** A rule whose faults all count as effects of this one. */
  explains?: DoctorRule | undefined;
}

export const ALL_WORK = [
  'compaction',
  'clustering',
  'cleaning',
  'archival',
  'expiry',
  'deduplication',
  'metadata-rebuild',
] as const;
export type Work = (typeof ALL_WORK)[number];

/** A repair, as data. Paths are relative to the table. */
export type Fix =
  | { kind: 'set-aside'; path: string; partition?: string }
  | { kind: 'restore-properties'; from: 'backup' | 'saved copy' }
  | { kind: 'break-lock'; path: string }
  | { kind: 'replan'; time: string }
  | { kind: 'hold-cleaning'; time: string }
  | { kind: 'drop-metadata' }
  | { kind: 'delete-replaced'; partition: string; names: string[] }
  | { kind: 'remove-duplicates'; scope: 'table' | 'partition'; partitions: string[] }
  | { kind: 'run-plans'; service: 'compaction' | 'clustering' | 'cleaning' }
  | { kind: 'roll-back'; time: string }
  | { kind: 'compact' | 'cluster'; partition: string }
  | { kind: 'clean' }
  | { kind: 'archive'; first: 'clean' | 'compact-metadata' | null };

export interface Check {
  rule: DoctorRule;
  /** True if the check lists no partition and opens no data file. */
  isQuick: boolean;
  /**
   * True if no change in progress on the table can look like this check's faults, so one reading is enough.
   */
  isSteady?: boolean;
  run(context: DiagnosticContext): Promise<Violation[]>;
}
