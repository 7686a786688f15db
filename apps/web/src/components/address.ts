import { useSearchParams } from 'react-router';

/**
 * Returns the URL's query parameters, and a function that changes some of them and keeps the others. An empty
 * value removes its parameter.
 */
export function useAddress(): [URLSearchParams, (changes: Record<string, string>) => void] {
  const [params, setParams] = useSearchParams();
  const change = (changes: Record<string, string>) => {
    // Reads `location`, because `params` is one render behind when two changes come in quick succession.
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setParams(next, { replace: true });
  };
  return [params, change];
}
