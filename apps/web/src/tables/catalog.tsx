import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import {
  declareCatalog,
  stopSyncing,
  syncCatalog,
  useMetastoreNames,
  useTableCatalog,
} from '../api/metastores.ts';
import { CatalogFields, catalogPlaceIn, CatalogState } from '../components/catalog-fields.tsx';
import { Confirm } from '../components/dialog.tsx';
import { Failure } from '../components/feedback.tsx';
import { Time } from '../components/figures.tsx';
import { FormDialog } from '../components/form-dialog.tsx';

/** Shows nothing until there is a metastore. */
export function CatalogPanel({ table }: { table: Table }): ReactNode {
  const canOperate = useCanOperate();
  const hasMetastores = useMetastoreNames().length > 0;
  const { data, error } = useTableCatalog(table);
  const [isEditing, setEditing] = useState(false);
  const syncNow = useChange(() => syncCatalog(table));
  const stop = useChange(() => stopSyncing(table));
  if (!hasMetastores) return null;
  const sync = data?.sync;
  return (
    <section className="card form wide" aria-label="Catalog">
      <h2>Catalog</h2>
      {sync && <CatalogState sync={sync} />}
      {sync === null && <p className="muted">This table is synced to no metastore.</p>}
      {sync?.syncedAt && (
        <p className="muted">
          Last synced <Time iso={sync.syncedAt} />
          {sync.syncedInstant
            ? `, up to the commit ${sync.syncedInstant}.`
            : '. The table had no commit yet.'}
        </p>
      )}
      {sync?.state === 'failing' && sync.nextSyncAt && (
        <p className="muted">
          Next try: <Time iso={sync.nextSyncAt} />
        </p>
      )}
      <Failure error={error ?? syncNow.error} />
      {canOperate && data && (
        <div className="row">
          {sync && (
            <button className="button" disabled={syncNow.isPending} onClick={() => syncNow.mutate()}>
              Sync now
            </button>
          )}
          <button className="button" onClick={() => setEditing(true)}>
            {sync ? 'Change…' : 'Register in a metastore…'}
          </button>
          {sync && (
            <Confirm
              label="Stop syncing…"
              title="Stop syncing this table?"
              action="Stop syncing"
              onConfirm={() => stop.mutateAsync()}
            >
              Its entries stay as they are. A discovery that finds them starts the sync again, unless a rule
              leaves the table out.
            </Confirm>
          )}
        </div>
      )}
      {isEditing && (
        <FormDialog
          title="Register in a metastore"
          verb="Register"
          save={(form) => declareCatalog(table, catalogPlaceIn(form)!)}
          onClose={() => setEditing(false)}
        >
          <CatalogFields place={sync} isRequired />
        </FormDialog>
      )}
    </section>
  );
}
