import type { FileSlice, Table } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { useFileSlices } from '../api/tables.ts';
import { Empty } from '../components/feedback.tsx';
import { LogShare, Partition } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';

const COLUMNS: Column<FileSlice>[] = [
  { title: 'Partition', cell: ({ partition }) => <Partition path={partition} /> },
  { title: 'File group', cell: (slice) => <Files slice={slice} /> },
  {
    title: 'Base file',
    numeric: true,
    cell: ({ baseFile, baseBytes }) => (baseFile ? formatBytes(baseBytes) : 'none'),
  },
  { title: 'Log files', numeric: true, cell: ({ logFiles }) => formatCount(logFiles.length) },
  { title: 'Logs', numeric: true, cell: ({ logBytes }) => formatBytes(logBytes) },
  {
    title: 'Bytes in logs',
    numeric: true,
    cell: ({ baseBytes, logBytes }) => <LogShare baseBytes={baseBytes} logBytes={logBytes} />,
  },
];

export function FileSlices({ table }: { table: Table }): ReactNode {
  return (
    <PagedGrid
      label="File slices"
      listing={useFileSlices(table)}
      columns={COLUMNS}
      keyOf={({ partition, fileId }) => `${partition}/${fileId}`}
      empty={<Empty title="This table has no committed files" />}
    />
  );
}

function Files({ slice: { fileId, baseFile, logFiles } }: { slice: FileSlice }) {
  return (
    <details className="mono">
      <summary>{fileId}</summary>
      {[...(baseFile ? [baseFile] : []), ...logFiles].map((name) => (
        <small key={name}>{name}</small>
      ))}
    </details>
  );
}
