import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { compareText, type Instant } from '@laketender/table-format/timeline/instant';
import type { ServiceKind } from '@laketender/table-format/transaction/service-kind';
import { withInstants } from '../service/locked-steps.ts';
import { plannerOf } from '../service/planning.ts';
import { whoIsAtOwnInstant } from './own-instant.ts';
import type { MetadataReceipt, UpkeepSteps } from './receipt.ts';

/**
 * Returns why a pending instant of the metadata table must be left alone, or undefined if it can be run. An
 * instant that Laketender planned is running only while its process holds the lock.
 */
export async function whyBusy(
  { execution, options }: UpkeepSteps,
  metadata: MetadataTable,
  kind: ServiceKind,
  pending: Instant | undefined,
  extraMetadata: Record<string, string>,
): Promise<string | undefined> {
  if (!pending) return undefined;
  const mayBeHudi = execution.session.hasWriters && plannerOf(extraMetadata) === 'writer';
  const who = await whoIsAtOwnInstant(metadata, kind, pending, { mayBeHudi, timing: options.timing });
  return who === null ? undefined : `The metadata table's ${kind.name} ${pending.time} is being run: ${who}.`;
}

/** The metadata table as it would be once this instant has completed. */
export function completing(metadata: MetadataTable, time: string, action: string): MetadataTable {
  const { instants, layout } = metadata.timeline;
  const completed: Instant = {
    time,
    action,
    state: 'completed',
    files: {},
    ...(layout.hasCompletionTimes && { completionTime: time }),
  };
  const all = [...instants.filter((instant) => instant.time !== time), completed];
  return withInstants(
    metadata,
    all.sort((a, b) => compareText(a.time, b.time)),
  );
}

export function receiptOf(
  instant: string,
  pending: Instant | undefined,
  extraMetadata: Record<string, string>,
): Pick<MetadataReceipt, 'service' | 'engine' | 'instant' | 'plannedBy' | 'rolledBackAttempt' | 'verified'> {
  const rolledBackAttempt = pending?.state === 'inflight';
  return {
    service: 'metadata',
    engine: 'native',
    instant,
    plannedBy: plannerOf(extraMetadata),
    rolledBackAttempt,
    verified: true,
  };
}
