import type { InstantFile } from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { useInstant, useInstantFiles } from '../api/table-contents.ts';
import { Dialog } from '../components/dialog.tsx';
import { Empty, Loaded, Notice } from '../components/feedback.tsx';
import { Figure, Partition, Time } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { durationOf, InstantState, KINDS, runnerOf, type ShownInstant } from './labels.tsx';

const COLUMNS: Column<InstantFile>[] = [
  {
    title: 'File',
    cell: ({ partition, fileId, name }) => (
      <span className="prose">
        <bdi className="mono">{name ?? fileId}</bdi>
        <small>
          <Partition path={partition} />
        </small>
      </span>
    ),
  },
  { title: 'Role', cell: ({ role }) => role },
  { title: 'Rows', numeric: true, cell: ({ stats }) => (stats ? formatCount(stats.rows) : '–') },
  { title: 'Size', numeric: true, cell: ({ stats }) => (stats ? formatBytes(stats.bytes) : '–') },
];

interface InstantProps {
  table: Table;
  instant: ShownInstant;
}

export function InstantDrawer({
  table,
  instant,
  onClose,
}: InstantProps & { onClose: () => void }): ReactNode {
  return (
    <Dialog shape="drawer" title={`${KINDS[instant.kind]} ${instant.time}`} onClose={onClose}>
      <dl className="card figures quiet">
        <Figure label="Action" value={instant.action} note={instant.operation} />
        <Figure label="State" value={<InstantState instant={instant} />} />
        <Figure label="Run by" value={runnerOf(instant)} />
        <Figure label="Requested" value={<Time iso={instant.startedAt} />} />
        <Figure label="Completed" value={instant.endedAt ? <Time iso={instant.endedAt} /> : 'Not yet'} />
        <Figure label="Duration" value={durationOf(instant)} />
      </dl>
      {instant.isArchived ? (
        <Notice tone="neutral">Files and statistics are shown for the active timeline only.</Notice>
      ) : (
        <Contents table={table} instant={instant} />
      )}
    </Dialog>
  );
}

function Contents({ table, instant }: InstantProps) {
  const files = useInstantFiles(table, instant);
  return (
    <Loaded query={useInstant(table, instant)}>
      {({ written, ...detail }) => (
        <>
          {detail.files > 0 && (
            <dl className="card figures">
              <Figure
                label="Files"
                value={formatCount(detail.files)}
                note={`in ${formatCount(detail.partitions, 'partition')}`}
              />
              {written.bytes > 0 && (
                <>
                  <Figure
                    label="Written"
                    value={formatBytes(written.bytes)}
                    note={formatCount(written.rows, 'row')}
                  />
                  <Figure
                    label="Updates"
                    value={formatCount(written.updates)}
                    note={formatCount(written.inserts, 'insert')}
                  />
                  <Figure label="Deletes" value={formatCount(written.deletes)} />
                </>
              )}
            </dl>
          )}
          <PagedGrid
            label="Files of the instant"
            listing={files}
            columns={COLUMNS}
            keyOf={({ partition, fileId, name, role }) => `${partition}/${fileId}/${name}/${role}`}
            empty={<Empty title="This instant names no files" />}
          />
        </>
      )}
    </Loaded>
  );
}
