import { useSearchParams } from 'react-router';

/** The address's parameters, and a way to change some and keep the others. An empty value removes one. */
export function useAddress(): [URLSearchParams, (changes: Record<string, string>) => void] {
  const [params, setParams] = useSearchParams();
  const change = (changes: Record<string, string>) => {
    // Not `params`, which is a render behind when two changes follow each other closely.
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setParams(next, { replace: true });
  };
  return [params, change];
}
