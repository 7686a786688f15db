import { useSearchParams } from 'react-router';

/** The named parameters of the URL, blank where it has none, and a way to set one. */
export function useUrlFilters<Name extends string>(
  names: Name[],
): [Record<Name, string>, (name: Name, value: string) => void] {
  const [params, setParams] = useSearchParams();
  const values = Object.fromEntries(names.map((name) => [name, params.get(name) ?? '']));
  const set = (name: Name, value: string) => {
    // The address is ahead of `params` until the page has been drawn again.
    const changed = new URLSearchParams(location.search);
    if (value) changed.set(name, value);
    else changed.delete(name);
    setParams(changed, { replace: true });
  };
  return [values as Record<Name, string>, set];
}
