import './sql.css';
import type { Answer } from '@laketender/contracts/queries';
import type { ReactNode } from 'react';
import { LongGrid } from '../components/grid.tsx';
import { formatBytes, formatCount } from '../format.ts';
import { isNumeric, textOfCell } from './cells.ts';

const MAX_CHARACTERS = 2000;

type RowsProps = Pick<Answer, 'columns' | 'rows'> & { label: string; types?: string[] };

export function Rows({ label, columns, types = [], rows }: RowsProps): ReactNode {
  return (
    <LongGrid<{ cells: unknown[]; position: number }>
      label={label}
      items={rows.map((cells, position) => ({ cells, position }))}
      keyOf={({ position }) => String(position)}
      columns={columns.map((title, i) => ({
        title,
        numeric: isNumeric(types[i]),
        cell: ({ cells }) => <Cell value={cells[i]} />,
      }))}
    />
  );
}

export function Cell({ value }: { value: unknown }): ReactNode {
  if (value === null || value === undefined) return <span className="muted null">null</span>;
  const text = textOfCell(value).slice(0, MAX_CHARACTERS);
  return (
    <bdi className="cell" title={text}>
      {text}
    </bdi>
  );
}

export function describeFiles(files: Answer['files']): string {
  if (!files) return '';
  return `${formatCount(files.read, 'file')} read (${formatBytes(files.bytesRead)}), ${formatCount(files.skipped)} skipped`;
}
