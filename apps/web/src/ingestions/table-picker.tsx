import type { SourceTable } from '@laketender/contracts/ingestion-sources';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { listSourceTables } from '../api/ingestions.ts';
import { Failure, Notice, Spinner } from '../components/feedback.tsx';
import { LongGrid, type Column } from '../components/grid.tsx';
import { formatCount } from '../format.ts';
import { databaseOf, type DatabaseKind } from './source-of-form.ts';

export const fullNameOf = ({ schema, name }: SourceTable): string => `${schema}.${name}`;

interface PickerProps {
  kind: DatabaseKind;
  picked: SourceTable[];
  onPick: (tables: SourceTable[]) => void;
}

export function TablePicker({ kind, picked, onPick }: PickerProps): ReactNode {
  const listing = useMutation({
    mutationFn: (form: HTMLFormElement) => listSourceTables(databaseOf(kind, new FormData(form))),
    onSuccess: () => onPick([]),
  });
  const columns: Column<SourceTable>[] = [
    {
      title: 'Table',
      cell: (table) => (
        <label className="switch">
          <input
            type="checkbox"
            disabled={table.key.length === 0}
            checked={picked.includes(table)}
            onChange={({ target }) =>
              onPick(target.checked ? [...picked, table] : picked.filter((each) => each !== table))
            }
          />
          <bdi>{fullNameOf(table)}</bdi>
        </label>
      ),
    },
    {
      title: 'Key',
      cell: ({ key }) => key.join(', ') || <span className="muted">It needs a primary key</span>,
    },
    { title: 'Rows, about', numeric: true, cell: ({ rows }) => formatCount(rows) },
  ];
  return (
    <>
      <div className="row">
        <button
          type="button"
          className="button"
          onClick={({ currentTarget }) => listing.mutate(currentTarget.form!)}
        >
          {listing.isPending && <Spinner />} List its tables
        </button>
      </div>
      <Failure error={listing.error} />
      {listing.data && (
        <LongGrid label="Source tables" items={listing.data.items} columns={columns} keyOf={fullNameOf} />
      )}
      {kind === 'postgres' && picked.length > 0 && (
        <Notice tone="info">
          Each table gets a publication and a replication slot. One that can hold large values also gets
          REPLICA IDENTITY FULL.
        </Notice>
      )}
    </>
  );
}
