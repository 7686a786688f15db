import { useAddress } from './address.ts';

/**
 * Returns the named URL parameters (an empty string for a missing one), and a function that sets one of them
 * and goes back to the list's first page.
 */
export function useUrlFilters<Name extends string>(
  names: Name[],
): [Record<Name, string>, (name: Name, value: string) => void] {
  const [params, change] = useAddress();
  const values = Object.fromEntries(names.map((name) => [name, params.get(name) ?? '']));
  return [values as Record<Name, string>, (name, value) => change({ [name]: value, cursor: '' })];
}
