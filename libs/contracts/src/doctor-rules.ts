/**
 * The doctor's rules, in the order in which to repair their findings: a fault under one rule can cause faults
 * under later rules.
 */
export const DOCTOR_RULES = [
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
  'deleted-files-kept',
] as const;

export type DoctorRule = (typeof DOCTOR_RULES)[number];
