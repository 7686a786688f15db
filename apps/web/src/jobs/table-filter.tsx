import { X } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useTable, useTablesLike } from '../api/tables.ts';
import { Loaded } from '../components/feedback.tsx';

/** Chooses a table by part of its name. */
export function TableFilter({ id, onChange }: { id: string; onChange: (id: string) => void }): ReactNode {
  const [search, setSearch] = useState('');
  if (id) return <Chosen id={id} onClear={() => onChange('')} />;
  const choose = (chosen: string) => {
    setSearch('');
    onChange(chosen);
  };
  return (
    <div className="table-filter" onKeyDown={({ key }) => key === 'Escape' && setSearch('')}>
      <input
        type="search"
        aria-label="Filter by table"
        placeholder="Any table"
        maxLength={200}
        value={search}
        onChange={({ target }) => setSearch(target.value)}
      />
      {search.trim() && <Matches search={search.trim()} onChoose={choose} />}
    </div>
  );
}

function Chosen({ id, onClear }: { id: string; onClear: () => void }) {
  const table = useTable(id);
  return (
    <button className="button chosen-table" title="Show every table's jobs" onClick={onClear}>
      <bdi>{table.data?.name ?? 'One table'}</bdi> <X size={14} />
    </button>
  );
}

function Matches({ search, onChoose }: { search: string; onChoose: (id: string) => void }) {
  return (
    <div className="card">
      <Loaded query={useTablesLike(search, 8)}>
        {(tables) =>
          tables.length === 0 ? (
            <p className="muted">No table has such a name.</p>
          ) : (
            tables.map(({ id, name, path }) => (
              <button key={id} title={path} onClick={() => onChoose(id)}>
                <bdi>{name}</bdi>
              </button>
            ))
          )
        }
      </Loaded>
    </div>
  );
}
