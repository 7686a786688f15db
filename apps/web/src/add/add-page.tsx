import type { ReactNode } from 'react';
import { PageHeading } from '../components/shell.tsx';
import { Tabs, useTab } from '../components/tabs.tsx';
import { Discoveries } from './discoveries.tsx';
import { OneTable } from './one-table.tsx';
import './add.css';

const TABS = [
  { id: 'table', label: 'One table', View: OneTable },
  { id: 'discoveries', label: 'Every table under a root', View: Discoveries },
] as const;

export function AddPage(): ReactNode {
  const tab = useTab(TABS);
  return (
    <>
      <PageHeading
        title="Add tables"
        subtitle="A table is only observed until you declare its writers' lock."
      />
      <Tabs label="Ways to add tables" tabs={TABS} current={tab} />
      <tab.View />
    </>
  );
}
