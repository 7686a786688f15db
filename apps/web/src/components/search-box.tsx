import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { useAddress } from './address.ts';

const PAUSE_MS = 200;

/** A search input that writes its text to the URL parameter `name` once the user pauses typing. */
export function SearchBox({ name, label }: { name: string; label: string }): ReactNode {
  const [params, change] = useAddress();
  const [draft, setDraft] = useState<string>();
  const committed = params.get(name) ?? '';
  const commit = useEffectEvent((text: string) => change({ [name]: text }));
  if (draft === committed) setDraft(undefined);
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => commit(draft), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      value={draft ?? committed}
      onChange={(event) => setDraft(event.target.value)}
    />
  );
}
