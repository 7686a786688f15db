import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { queryClient } from './core/cache.ts';

/** A change that counts as done once the page shows its outcome. */
export function useChange<Result, Given = void>(
  change: (given: Given) => Promise<Result>,
): UseMutationResult<Result, Error, Given> {
  return useMutation({ mutationFn: change, onSuccess: () => queryClient.invalidateQueries() });
}
