import type { Finding } from '@laketender/contracts/decisions';
import type { ChangedTable } from '@laketender/store/repositories/outbox-repository';

/**
 * The number of consecutive failures that opens an alert. A single failure may be only a broker's restart.
 */
const FAILURES_TO_ALERT = 3;

/**
 * Returns a finding for each failing quality check, snapshot schedule, ingestion, refresh or sync, and for each
 * replication slot warning. These open alerts even if the table itself is healthy.
 */
export function workloadFindingsOf(table: ChangedTable): Finding[] {
  return [
    ...(table.derivation ? [table.derivation] : [])
      .filter(({ paused, failures }) => !paused && failures >= FAILURES_TO_ALERT)
      .map(({ kind }): Finding => ({
        rule: 'refresh',
        severity: 'high',
        summary: `The ${kind} that writes this table keeps failing.`,
        evidence: `${FAILURES_TO_ALERT} or more refreshes in a row have failed.`,
        remedy: `Fix what the ${kind}'s page names. It goes on from its last commit.`,
      })),
    ...(table.catalogSync ? [table.catalogSync] : [])
      .filter(({ failures }) => failures >= FAILURES_TO_ALERT)
      .map(({ metastoreName }): Finding => ({
        rule: 'catalog-sync',
        severity: 'high',
        summary: `The sync of this table to the metastore ${metastoreName} keeps failing.`,
        evidence: `${FAILURES_TO_ALERT} or more syncs in a row have failed, so queries by the table's name may miss columns or partitions.`,
        remedy: "Fix what the table's Settings tab names. The sync is tried again by itself.",
      })),
    ...table.exportSyncs
      .filter(({ failures }) => failures >= FAILURES_TO_ALERT)
      .map(({ metastoreName, database, name }): Finding => ({
        rule: `export-sync:${database}.${name}`,
        severity: 'high',
        summary: `The sync of an export of this table to the metastore ${metastoreName} keeps failing.`,
        evidence: `${FAILURES_TO_ALERT} or more syncs in a row have failed, so queries may not find ${database}.${name}.`,
        remedy: "Fix what the snapshot's list of exports names. The sync is tried again by itself.",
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
      .filter(({ paused, failures }) => !paused && failures >= FAILURES_TO_ALERT)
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
