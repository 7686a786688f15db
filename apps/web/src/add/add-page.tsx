import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { PageHeading } from '../components/shell.tsx';
import { Tabs, useTab } from '../components/tabs.tsx';
import { Discoveries } from './discoveries.tsx';
import { OneTable } from './one-table.tsx';
import './add.css';

const FOR_TEAMS = [{ id: 'table', label: 'One table', View: OneTable }] as const;
const TABS = [...FOR_TEAMS, { id: 'discoveries', label: 'Discover tables', View: Discoveries }] as const;

export function AddPage(): ReactNode {
  const tabs = useCaller().data?.teams ? FOR_TEAMS : TABS;
  const tab = useTab(tabs);
  return (
    <>
      <PageHeading
        title="Add tables"
        subtitle="Laketender writes nothing to a table until you declare its writers' lock."
      />
      <Tabs label="Ways to add tables" tabs={tabs} current={tab} />
      <tab.View />
    </>
  );
}
