import type { Comparison, ComparisonRequest } from '@laketender/contracts/ingestions';
import type { ComparisonState } from '../stream.ts';
import type { Position } from './position.ts';

export interface DueComparison {
  kind: Comparison['kind'];
  reason: string;
  /** The user's request that this comparison fulfils, if any. */
  request?: ComparisonRequest;
}

const HOUR_MS = 3_600_000;

/**
 * Returns the comparison that should begin now, if any. `saved` is the position committed to the target. Only
 * a requested copy replaces a comparison that is under way.
 */
export function dueComparison(
  { comparing, drift, equalAt = 0, requests }: Position,
  saved: Position | null,
  request: ComparisonRequest | null,
  reconcileHours: number,
): DueComparison | undefined {
  if (request && request.id !== requests?.taken && (request.kind === 'copy' || !comparing))
    return { kind: request.kind, reason: `It was requested by ${request.by}.`, request };
  if (comparing || saved?.comparing) return undefined;
  if (drift) return { kind: 'reconciliation', reason: drift };
  const isTime = reconcileHours > 0 && Date.now() >= equalAt + reconcileHours * HOUR_MS;
  return isTime ? { kind: 'reconciliation', reason: 'It was due.' } : undefined;
}

/** What changes in the position when a comparison begins. */
export function changesAtComparisonStart(
  at: Position,
  { kind, reason, request }: DueComparison,
): Partial<Position> {
  const comparing = {
    kind,
    reason,
    startedAt: new Date().toISOString(),
    finishedAt: null,
    rows: 0,
    written: 0,
    removed: 0,
    otherRows: 0,
    ranges: null,
    removeOtherRows: (request ?? at.comparing)?.removeOtherRows ?? false,
  };
  return { comparing, drift: undefined, ...(request && { requests: { ...at.requests, taken: request.id } }) };
}

export function changesAtComparisonEnd({ requests }: Position, progress: Comparison): Partial<Position> {
  return {
    comparing: undefined,
    compared: { ...progress, finishedAt: new Date().toISOString() },
    equalAt: Date.now(),
    requests: requests && { taken: requests.taken, done: requests.taken },
  };
}

/** A comparison counts as running until its end is committed. */
export function comparisonStateOf(at: Position, saved: Position | null): ComparisonState {
  return {
    running: at.comparing ?? (at.compared === saved?.compared ? undefined : saved?.comparing),
    last: saved?.compared,
    fulfilled: saved?.requests?.done,
  };
}
