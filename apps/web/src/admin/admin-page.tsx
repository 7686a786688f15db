import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { PageHeading } from '../components/shell.tsx';
import { Tabs, useTab } from '../components/tabs.tsx';
import { Alerts } from './alerts.tsx';
import { AuditLog } from './audit-log.tsx';
import { Configuration } from './configuration.tsx';
import { Metastores } from './metastores.tsx';
import { Storages } from './storages.tsx';
import { Tokens } from './tokens.tsx';
import { Webhooks } from './webhooks.tsx';
import './admin.css';

const FOR_ALL = [{ id: 'alerts', label: 'Alerts', View: Alerts }] as const;
const FOR_ADMINS = [
  ...FOR_ALL,
  { id: 'tokens', label: 'Tokens', View: Tokens },
  { id: 'storages', label: 'Storage', View: Storages },
  { id: 'metastores', label: 'Metastores', View: Metastores },
  { id: 'webhooks', label: 'Webhooks', View: Webhooks },
  { id: 'audit', label: 'Audit log', View: AuditLog },
  { id: 'configuration', label: 'Configuration', View: Configuration },
] as const;

export function AdminPage(): ReactNode {
  const caller = useCaller().data;
  const isAdmin = caller?.role === 'admin' && caller.teams === undefined;
  const tabs = isAdmin ? FOR_ADMINS : FOR_ALL;
  const tab = useTab(tabs);
  return (
    <>
      <PageHeading
        title="Admin"
        subtitle={
          !isAdmin &&
          'Tokens, storage, metastores, webhooks, the audit log and the configuration need an admin of all teams.'
        }
      />
      <Tabs label="Admin" tabs={tabs} current={tab} />
      <tab.View />
    </>
  );
}
