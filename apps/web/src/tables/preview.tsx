import { sqlName } from '@laketender/contracts/sql';
import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { Link } from 'react-router';
import { useFirstRows } from '../api/rows.ts';
import { Empty, Loaded } from '../components/feedback.tsx';
import { textOf } from '../components/field.tsx';
import { formatCount } from '../format.ts';
import { consoleAddress } from '../sql/console-address.ts';
import { describeFiles, Rows } from '../sql/rows.tsx';
import { TableMasks } from '../views/table-masks.tsx';

export function Preview({ table }: { table: Table }): ReactNode {
  const [asOf, setAsOf] = useState<string>();
  const [showsMeta, setShowsMeta] = useState(false);
  const preview = useFirstRows(table, asOf);
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const time = textOf(new FormData(event.currentTarget), 'asOf');
    if (time === asOf) void preview.refetch();
    setAsOf(time);
  };
  return (
    <>
      <div className="row spread">
        <form className="row" onSubmit={submit}>
          <input
            name="asOf"
            aria-label="As of"
            className="mono"
            size={28}
            placeholder="As of an instant or a time"
            maxLength={40}
          />
          <button className="button">Read</button>
          <label className="switch">
            <input
              type="checkbox"
              checked={showsMeta}
              onChange={({ target }) => setShowsMeta(target.checked)}
            />{' '}
            Meta columns
          </label>
        </form>
        <Link to={consoleAddress(`SELECT * FROM ${sqlName(table.name)} LIMIT 100`)}>
          Open in the SQL console
        </Link>
      </div>
      <TableMasks table={table} />
      <Loaded query={preview}>
        {({ columns, types, rows, files }) => {
          if (rows.length === 0) return <Empty title="There are no rows" />;
          const shown = <T,>(all: T[]) =>
            all.filter((_, i) => showsMeta || !columns[i]?.startsWith('_hoodie_'));
          return (
            <>
              <Rows label="Rows" columns={shown(columns)} types={shown(types)} rows={rows.map(shown)} />
              <p className="muted">
                {formatCount(rows.length, 'row')} · {describeFiles(files)}
              </p>
            </>
          );
        }}
      </Loaded>
    </>
  );
}
