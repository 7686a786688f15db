import type { Finding } from '@laketender/contracts/decisions';
import type { DerivationRow, IngestionRow } from '@laketender/store/models';

/**
 * The number of consecutive failures that opens an alert. A single failure may be only a broker's restart.
 */
const ALARMING_FAILURES = 3;

/** The relations of a table that the publisher selects for `outerAlarmsOf`. */
export const FAILING = {
  checks: { where: { failure: { not: null } }, select: { name: true, failure: true } },
  snapshotSchedules: { where: { lastError: { not: null } }, select: { name: true, lastError: true } },
  ingestions: { select: { name: true, paused: true, failures: true, lastError: true, warning: true } },
  derivation: { select: { kind: true, paused: true, failures: true } },
} as const;

/**
 * Returns a finding for each failing quality check, snapshot schedule, ingestion or refresh, and for each
 * replication slot warning. These open alerts even if the table itself is healthy.
 */
export function outerAlarmsOf(table: {
  checks: { name: string; failure: string | null }[];
  snapshotSchedules: { name: string; lastError: string | null }[];
  ingestions: Pick<IngestionRow, 'name' | 'paused' | 'failures' | 'lastError' | 'warning'>[];
  derivation: Pick<DerivationRow, 'kind' | 'paused' | 'failures'> | null;
}): Finding[] {
  return [
    ...(table.derivation ? [table.derivation] : [])
      .filter(({ paused, failures }) => !paused && failures >= ALARMING_FAILURES)
      .map(({ kind }): Finding => ({
        rule: 'refresh',
        severity: 'high',
        summary: `The ${kind} that writes this table keeps failing.`,
        evidence: `${ALARMING_FAILURES} or more refreshes in a row have failed.`,
        remedy: `Fix what the ${kind}'s page names. It goes on from its last commit.`,
      })),
    ...table.checks.map(({ name, failure }): Finding => ({
      rule: `check:${name}`,
      severity: 'high',
      summary: `The quality check ${name} does not pass.`,
      evidence: failure ?? '',
      remedy: "See the check's runs, and fix the data or the check.",
    })),
    ...table.snapshotSchedules.map(({ name, lastError }): Finding => ({
      rule: `snapshot-schedule:${name}`,
      severity: 'high',
      summary: `The schedule ${name} has missed a snapshot.`,
      evidence: lastError ?? '',
      remedy:
        "Keep the table's files for longer than the allowance for lateness, or fix what the evidence names.",
    })),
    ...table.ingestions
      .filter(({ paused, failures }) => !paused && failures >= ALARMING_FAILURES)
      .map(({ name, lastError }): Finding => ({
        rule: `ingestion:${name}`,
        severity: 'high',
        summary: `The ingestion ${name} keeps failing.`,
        evidence: lastError ?? '',
        remedy: 'Fix what the evidence names. It goes on from its last commit.',
      })),
    ...table.ingestions
      .filter(({ warning }) => warning !== null)
      .map(({ name, warning }): Finding => ({
        rule: `replication-slot:${name}`,
        severity: 'high',
        summary: `The ingestion ${name} holds back its database's log.`,
        evidence: warning ?? '',
        remedy: "Resume or fix the ingestion, or delete it, before the database's disk is full.",
      })),
  ];
}
