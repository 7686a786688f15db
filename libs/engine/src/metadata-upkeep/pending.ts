import * as format from '@laketender/table-format';
import type { Instant, MetadataTable, ServiceKind } from '@laketender/table-format';
import { withInstants } from '../archival/steps.ts';
import { plannerOf } from '../service/planning.ts';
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
  const who = await format.whoIsAtOwnInstant(metadata, kind, pending, { mayBeHudi, timing: options.timing });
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
    all.sort((a, b) => format.compareText(a.time, b.time)),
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
