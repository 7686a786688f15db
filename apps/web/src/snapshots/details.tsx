import type { Export, Snapshot } from '@laketender/contracts/snapshots';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { useCaller } from '../api/caller.ts';
import { useChange } from '../api/change.ts';
import { startExport, useExports, useSnapshotStorage } from '../api/snapshots.ts';
import { CatalogFields, catalogPlaceIn, CatalogState } from '../components/catalog-fields.tsx';
import { Dialog } from '../components/dialog.tsx';
import { Badge, Failure, Loaded, Notice } from '../components/feedback.tsx';
import { choiceOf, requiredTextOf } from '../components/field.tsx';
import { Figure } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { TONES } from '../jobs/labels.tsx';

const EXPORT_COLUMNS: Column<Export>[] = [
  {
    title: 'Folder',
    cell: ({ path, error, catalog }) => (
      <span className="prose">
        <bdi className="mono">{path}</bdi>
        <small>{error}</small>
        {catalog && error === null && <CatalogState sync={catalog} />}
      </span>
    ),
  },
  { title: 'Format', cell: ({ format }) => (format === 'hudi' ? 'Hudi' : 'Parquet') },
  { title: 'State', cell: ({ state }) => <Badge tone={TONES[state]}>{state}</Badge> },
  { title: 'Rows', numeric: true, cell: ({ rows }) => rows !== null && formatCount(rows) },
];

export function SnapshotDetails({
  snapshot,
  onClose,
}: {
  snapshot: Snapshot;
  onClose: () => void;
}): ReactNode {
  const isAdmin = useCaller().data?.role === 'admin';
  return (
    <Dialog title={<bdi>{snapshot.name}</bdi>} shape="drawer" onClose={onClose}>
      <Loaded query={useSnapshotStorage(snapshot)}>
        {({ files, bytes, supersededBytes, missingSavepoints, blocksArchival, instantsBehind }) => (
          <>
            {missingSavepoints.length > 0 && (
              <Notice tone="bad">
                Its savepoint of {missingSavepoints.join(', ')} was deleted, so a cleaner can take its files.
              </Notice>
            )}
            <dl className="card figures">
              <Figure
                label="Retained storage"
                value={formatBytes(bytes)}
                note={`in ${formatCount(files, 'file')}`}
              />
              <Figure
                label="Of that, superseded"
                value={formatBytes(supersededBytes)}
                note="which a clean could otherwise free"
              />
              <Figure
                label="Blocks archival"
                value={blocksArchival ? 'Yes' : 'No'}
                note={`${formatCount(instantsBehind, 'instant')} from its savepoint on`}
              />
            </dl>
          </>
        )}
      </Loaded>
      <p className="muted">
        Taken by <bdi>{snapshot.createdBy}</bdi>, with savepoints of{' '}
        <span className="mono">{snapshot.savepoints.join(', ')}</span>.
      </p>
      {isAdmin && <Exports snapshot={snapshot} />}
    </Dialog>
  );
}

function Exports({ snapshot }: { snapshot: Snapshot }) {
  const [isHudi, setHudi] = useState(false);
  const start = useChange((form: FormData) =>
    startExport(snapshot, {
      path: requiredTextOf(form, 'path'),
      format: choiceOf<Export['format']>(form, 'format'),
      catalog: catalogPlaceIn(form),
    }),
  );
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    start.mutate(new FormData(event.currentTarget));
  };
  return (
    <Section title="Exports">
      <p className="muted">A copy for other engines, without masks.</p>
      <form className="stack" onSubmit={submit}>
        <div className="row">
          <input
            name="path"
            aria-label="Folder"
            className="mono grow"
            required
            placeholder="An empty folder, or a storage URL"
          />
          <select
            name="format"
            aria-label="Format"
            onChange={({ target }) => setHudi(target.value === 'hudi')}
          >
            <option value="parquet">Parquet files</option>
            <option value="hudi">Hudi table</option>
          </select>
        </div>
        {isHudi && <CatalogFields />}
        <div className="row">
          <button className="button" disabled={start.isPending}>
            Export
          </button>
        </div>
      </form>
      <Failure error={start.error} />
      <PagedGrid
        label="Exports"
        listing={useExports(snapshot)}
        columns={EXPORT_COLUMNS}
        keyOf={({ id }) => id}
        empty={null}
      />
    </Section>
  );
}
