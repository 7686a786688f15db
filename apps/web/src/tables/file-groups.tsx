import type { FileGroup } from '@laketender/contracts/table-contents';
import type { Table } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { useFileGroups } from '../api/table-contents.ts';
import { Badge, Empty } from '../components/feedback.tsx';
import { LogShare, Partition } from '../components/figures.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { Section } from '../components/section.tsx';
import { formatBytes, formatCount } from '../format.ts';

const COLUMNS: Column<FileGroup>[] = [
  { title: 'Partition', cell: ({ partition }) => <Partition path={partition} /> },
  { title: 'File group', cell: (group) => <Slices group={group} /> },
  { title: 'Slices', numeric: true, cell: ({ slices }) => formatCount(slices.length) },
  {
    title: 'Base file',
    numeric: true,
    cell: (group) => (readOf(group).baseBytes > 0 ? formatBytes(readOf(group).baseBytes) : 'none'),
  },
  { title: 'Log files', numeric: true, cell: (group) => formatCount(readOf(group).logFiles) },
  { title: 'Logs', numeric: true, cell: (group) => formatBytes(readOf(group).logBytes) },
  { title: 'Bytes in logs', numeric: true, cell: (group) => <LogShare {...readOf(group)} /> },
];

export function FileGroups({ table, partition }: { table: Table; partition: string }): ReactNode {
  return (
    <Section title="File groups">
      <PagedGrid
        label="File groups"
        listing={useFileGroups(table, partition)}
        columns={COLUMNS}
        keyOf={(group) => `${group.partition}/${group.fileId}`}
        empty={<Empty title="There are no committed files here" />}
      />
    </Section>
  );
}

/**
 * Totals the files that a query reads from a file group: the latest slice, and also the one before it while a
 * pending compaction has not yet written the latest slice's base file.
 */
function readOf({ slices, pendingCompaction }: FileGroup) {
  const read = slices.slice(slices.at(-1)?.baseInstant === pendingCompaction ? -2 : -1);
  const logs = read.flatMap(({ logFiles }) => logFiles);
  return {
    baseBytes: read[0]?.baseFile?.bytes ?? 0,
    logFiles: logs.length,
    logBytes: logs.reduce((sum, { bytes }) => sum + bytes, 0),
  };
}

function Slices({ group: { fileId, slices, pendingCompaction } }: { group: FileGroup }) {
  return (
    <details className="slices">
      <summary>
        <bdi className="mono">{fileId}</bdi>{' '}
        {pendingCompaction && <Badge tone="warn">compaction pending</Badge>}
      </summary>
      {[...slices].reverse().map(({ baseInstant, baseFile, logFiles }) => (
        <div key={baseInstant}>
          Slice <span className="mono">{baseInstant}</span>
          {[...(baseFile ? [baseFile] : []), ...logFiles].map(({ name, bytes }) => (
            <small key={name}>
              {name === baseFile?.name ? 'Base' : 'Log'}, {formatBytes(bytes)}:{' '}
              <bdi className="mono">{name}</bdi>
            </small>
          ))}
        </div>
      ))}
    </details>
  );
}
