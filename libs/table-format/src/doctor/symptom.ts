import type { DiagnosticContext } from './diagnostic-context.ts';

/** In the order in which to mend them: a rule can be the cause of those after it. */
export const RULES = [
  'bad-properties',
  'version-trouble',
  'lock-unsafe',
  'clock-skew',
  'unreadable-instant',
  'damaged-file',
  'metadata-drift',
  'rows-changed',
  'unsafe-plan',
  'unsafe-merge',
  'abandoned-write',
  'stalled-service',
  'replaced-files-remain',
  'duplicate-keys',
  'retention-too-short',
  'archival-blocked',
  'bad-layout',
  'compaction-overdue',
  'cleaner-behind',
] as const;
export type RuleName = (typeof RULES)[number];

export const SEVERITIES = ['critical', 'high', 'medium', 'information'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** One thing that is wrong with one file, instant or partition. */
export interface Symptom {
  /** What it is about. It stays the same from one reading of the table to the next. */
  subject: string;
  severity: Severity;
  /** The same for all symptoms of a kind, which are reported as one finding. */
  summary: string;
  evidence: string;
  cause: string;
  remedy: string;
  /** Without one, the remedy is a person's to carry out. */
  cure?: Cure | undefined;
  /** The work that would make it worse or permanent. That is refused to every caller, and offered as no repair. */
  holds?: readonly Work[] | undefined;
  /** The full names of the files or file groups, or the instant times, that it is about. A later rule's symptom about one is its effect. */
  about?: string[] | undefined;
  /** The rule whose symptoms all count as its effects. */
  explains?: RuleName | undefined;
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
export type Cure =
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
  rule: RuleName;
  /** It lists no partition and opens no data file. */
  isCheap: boolean;
  /** No change of the table that is under way can look like its symptoms, so one reading shows them. */
  isSteady?: boolean;
  examine(context: DiagnosticContext): Promise<Symptom[]>;
}
