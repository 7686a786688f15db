import type { Decision, PastDecision } from '@laketender/contracts/decisions';
import type { Table } from '@laketender/contracts/tables';
import { useListing, type Listing } from './core/queries.ts';

const POLLED = { everyMs: 5000 };

export function useDecisions({ id }: Table): Listing<Decision> {
  return useListing('/tables/{id}/decisions', { path: { id } }, POLLED);
}

export function usePastDecisions({ id }: Table): Listing<PastDecision> {
  return useListing('/tables/{id}/decisions/history', { path: { id }, query: { limit: 20 } }, POLLED);
}
