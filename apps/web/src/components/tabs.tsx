import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';

export interface Tab {
  id: string;
  label: string;
}

/** The tab that `?tab=` names, or else the first. */
export function useTab<T extends readonly [Tab, ...Tab[]]>(tabs: T): T[number] {
  const [params] = useSearchParams();
  return tabs.find(({ id }) => id === params.get('tab')) ?? tabs[0];
}

/** Tabs are links, so that each view has its own URL. */
export function Tabs({
  label,
  tabs,
  current,
}: {
  label: string;
  tabs: readonly Tab[];
  current: Tab;
}): ReactNode {
  return (
    <nav className="tabs underlined" aria-label={label}>
      {tabs.map((tab) => (
        <Link key={tab.id} to={`?tab=${tab.id}`} replace aria-current={tab.id === current.id && 'page'}>
          {tab.label}
        </Link>
      ))}
    </nav>
  );
}
