import type { Table } from '@laketender/contracts/tables';
import { flexRender, functionalUpdate, getCoreRowModel, useReactTable } from '@tanstack/react-table';
import type { ColumnSort, Header, RowSelectionState } from '@tanstack/react-table';
import { ArrowDown, ArrowUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { useCanOperate } from '../api/caller.ts';
import { COLUMNS, NUMERIC_COLUMNS } from './columns.tsx';

interface TableRowsProps {
  tables: Table[];
  /** Whether the rows are left over from the previous filter, order or page. Such rows cannot be selected. */
  isStale: boolean;
  sorting: ColumnSort;
  onSort: (sorting: ColumnSort) => void;
  selection: RowSelectionState;
  onSelect: (selection: RowSelectionState) => void;
}

const classOf = ({ id }: { id: string }) => (NUMERIC_COLUMNS.has(id) ? 'numeric' : undefined);

export function TableRows({
  tables,
  isStale,
  sorting,
  onSort,
  selection,
  onSelect,
}: TableRowsProps): ReactNode {
  const canOperate = useCanOperate();
  const grid = useReactTable({
    data: tables,
    columns: COLUMNS,
    getRowId: ({ id }) => id,
    getCoreRowModel: getCoreRowModel(),
    manualSorting: true,
    manualPagination: true,
    sortDescFirst: true,
    enableMultiSort: false,
    enableSortingRemoval: false,
    state: { sorting: [sorting], rowSelection: selection },
    onSortingChange: (update) => onSort(functionalUpdate(update, [sorting])[0] ?? sorting),
    onRowSelectionChange: (update) => onSelect(functionalUpdate(update, selection)),
  });
  return (
    <div className="card grid fleet-grid" aria-busy={isStale}>
      <table aria-label="Tables">
        <thead>
          <tr>
            {canOperate && (
              <td className="pick">
                <input
                  type="checkbox"
                  aria-label="Select all on this page"
                  disabled={isStale}
                  checked={grid.getIsAllRowsSelected()}
                  onChange={grid.getToggleAllRowsSelectedHandler()}
                />
              </td>
            )}
            {grid.getFlatHeaders().map((header) => (
              <Heading key={header.id} header={header} />
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.getRowModel().rows.map((row) => (
            <tr key={row.id}>
              {canOperate && (
                <td className="pick">
                  <input
                    type="checkbox"
                    aria-label={`Select ${row.original.name}`}
                    disabled={isStale}
                    checked={row.getIsSelected()}
                    onChange={row.getToggleSelectedHandler()}
                  />
                </td>
              )}
              {row.getAllCells().map((cell) => (
                <td key={cell.id} className={classOf(cell.column)}>
                  {flexRender(cell.column.columnDef.cell, cell.getContext())}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Heading({ header }: { header: Header<Table, unknown> }) {
  const { column } = header;
  const title = flexRender(column.columnDef.header, header.getContext());
  const sorted = column.getIsSorted();
  const Arrow = sorted === 'asc' ? ArrowUp : ArrowDown;
  return (
    <th scope="col" className={classOf(column)} aria-sort={sorted ? (`${sorted}ending` as const) : undefined}>
      {column.getCanSort() ? (
        <button className="link" onClick={column.getToggleSortingHandler()}>
          {title} {sorted && <Arrow size={13} />}
        </button>
      ) : (
        title
      )}
    </th>
  );
}
