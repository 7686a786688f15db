import type { Discovery } from '@laketender/contracts/discoveries';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { deleteDiscovery, requestScan, useDiscoveries } from '../api/discoveries.ts';
import { Confirm } from '../components/dialog.tsx';
import { Empty, Failure } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatCount } from '../format.ts';
import { DiscoveryForm } from './discovery-form.tsx';
import { ScanProblems } from './discovery-preview.tsx';

const COLUMNS: Column<Discovery>[] = [
  {
    title: 'Discovery',
    cell: ({ name, root, metastore, rules }) => (
      <>
        <span className="name">{name}</span>
        <small className="prose">
          <bdi>{root ?? `The metastore ${metastore}`}</bdi>, {formatCount(rules.length, 'rule')}
        </small>
      </>
    ),
  },
  {
    title: 'Last scan',
    cell: ({ lastScan: scan }) =>
      scan ? (
        <>
          {formatCount(scan.found)} found, {formatCount(scan.added)} added, {formatCount(scan.excluded)}{' '}
          excluded
          <small>
            <Time iso={scan.endedAt} />
          </small>
          <ScanProblems problems={scan.problems} />
        </>
      ) : (
        <span className="muted">None has ended yet</span>
      ),
  },
  {
    title: 'Next scan',
    cell: ({ nextScanAt, everyMinutes }) => (
      <>
        {Date.parse(nextScanAt) <= Date.now() ? 'Now' : <Time iso={nextScanAt} />}
        <small>every {formatCount(everyMinutes, 'minute')}</small>
      </>
    ),
  },
];

export function Discoveries(): ReactNode {
  const canOperate = useCanOperate();
  const discoveries = useDiscoveries();
  const [editing, setEditing] = useState<{ discovery?: Discovery }>();
  const scan = useChange(requestScan);
  const remove = useChange(deleteDiscovery);
  if (editing) {
    return (
      <DiscoveryForm
        existing={editing.discovery}
        others={discoveries.data ?? []}
        onClose={() => setEditing(undefined)}
      />
    );
  }
  const actions: Column<Discovery> = {
    title: 'Actions',
    cell: (discovery) => (
      <span className="actions">
        <button className="link" disabled={scan.isPending} onClick={() => scan.mutate(discovery.name)}>
          Scan now
        </button>
        <button className="link" onClick={() => setEditing({ discovery })}>
          Edit
        </button>
        <Confirm
          label="Delete…"
          className="link danger"
          title={`Delete the discovery ${discovery.name}?`}
          action="Delete the discovery"
          onConfirm={() => remove.mutateAsync(discovery.name)}
        >
          Its rules are deleted, and it scans no more. The tables that it added stay.
        </Confirm>
      </span>
    ),
  };
  return (
    <>
      <div className="row spread">
        <p className="muted">
          A discovery scans a folder, a storage prefix or a metastore again and again, and adds each new
          table.
        </p>
        {canOperate && (
          <button className="button primary" onClick={() => setEditing({})}>
            <Plus size={16} /> New discovery
          </button>
        )}
      </div>
      <Failure error={scan.error} />
      <PagedGrid
        label="Discoveries"
        listing={discoveries}
        columns={canOperate ? [...COLUMNS, actions] : COLUMNS}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No discoveries yet">
            <p>Its rules give each table a lock, a profile and tags by its path. A preview comes first.</p>
          </Empty>
        }
      />
    </>
  );
}
