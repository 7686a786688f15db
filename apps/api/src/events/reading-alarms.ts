import type { Finding } from '@laketender/contracts';

/** What the publisher reads of a table for `readingAlarmsOf`. */
export const FAILING = {
  checks: { where: { failure: { not: null } }, select: { name: true, failure: true } },
  snapshotSchedules: { where: { lastError: { not: null } }, select: { name: true, lastError: true } },
} as const;

/** A failing quality check or snapshot schedule is an alert, though the table itself may be healthy. */
export function readingAlarmsOf(table: {
  checks: { name: string; failure: string | null }[];
  snapshotSchedules: { name: string; lastError: string | null }[];
}): Finding[] {
  return [
    ...table.checks.map(({ name, failure }): Finding => ({
      rule: `check:${name}`,
      severity: 'high',
      summary: `The quality check ${name} does not pass.`,
      evidence: failure ?? '',
      remedy: "See the check's runs, and mend the data or the check.",
    })),
    ...table.snapshotSchedules.map(({ name, lastError }): Finding => ({
      rule: `snapshot-schedule:${name}`,
      severity: 'high',
      summary: `The schedule ${name} has missed a snapshot.`,
      evidence: lastError ?? '',
      remedy:
        "Keep the table's files for longer than the allowance for lateness, or mend what the evidence names.",
    })),
  ];
}
