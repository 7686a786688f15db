import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { queryClient } from './core/cache.ts';

/**
 * A mutation that stays pending until the active queries are refetched, so that the page shows its outcome.
 */
export function useChange<Result, Given = void>(
  change: (given: Given) => Promise<Result>,
): UseMutationResult<Result, Error, Given> {
  return useMutation({ mutationFn: change, onSuccess: () => queryClient.invalidateQueries() });
}
