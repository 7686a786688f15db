import { useAddress } from './address.ts';

/** The named parameters of the URL, blank where it has none, and a way to set one from the first page. */
export function useUrlFilters<Name extends string>(
  names: Name[],
): [Record<Name, string>, (name: Name, value: string) => void] {
  const [params, change] = useAddress();
  const values = Object.fromEntries(names.map((name) => [name, params.get(name) ?? '']));
  return [values as Record<Name, string>, (name, value) => change({ [name]: value, cursor: '' })];
}
