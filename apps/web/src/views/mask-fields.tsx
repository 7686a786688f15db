import type { Mask, Masks } from '@laketender/contracts/views';
import { Plus, X } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Choice } from '../components/choice.tsx';
import { ColumnInput } from '../sql/name-input.tsx';

const KINDS = { redact: 'Redact', hash: 'Keyed hash', partial: 'Partial', sql: 'SQL expression' };

interface Draft {
  key: number;
  column: string;
  kind: string;
  first: number;
  last: number;
  sql: string;
}

function kindOf(mask: Mask): string {
  return typeof mask === 'string' ? mask : 'sql' in mask ? 'sql' : 'partial';
}

export function describeMasks(masks: Masks): string {
  return Object.entries(masks)
    .map(([column, mask]) => `${column} (${kindOf(mask)})`)
    .join(', ');
}

/** Reads the masks that `MaskFields` has put into a form. */
export function masksIn(form: FormData): Masks {
  return JSON.parse(form.get('masks') as string) as Masks;
}

export function MaskFields({ table, initial }: { table: string; initial: Masks }): ReactNode {
  const [drafts, setDrafts] = useState(() =>
    Object.entries(initial).map(([column, mask], key) => draftOf(key, column, mask)),
  );
  const add = () => setDrafts([...drafts, draftOf((drafts.at(-1)?.key ?? 0) + 1, '', 'redact')]);
  return (
    <div className="field" role="group" aria-label="Masks">
      <h3>Masks</h3>
      <input
        type="hidden"
        name="masks"
        value={JSON.stringify(
          Object.fromEntries(drafts.map((draft) => [draft.column.trim(), maskOf(draft)])),
        )}
      />
      {drafts.map((draft) => {
        const change = (part: Partial<Draft>) =>
          setDrafts(drafts.map((each) => (each === draft ? { ...draft, ...part } : each)));
        const kept = (end: 'first' | 'last') => (
          <label>
            {end}{' '}
            <input
              type="number"
              min={0}
              max={100}
              required
              value={draft[end]}
              onChange={({ target }) => change({ [end]: Number(target.value) })}
            />
          </label>
        );
        return (
          <div key={draft.key} className="mask-row">
            <ColumnInput
              table={table}
              aria-label="Masked column"
              placeholder="Column"
              required
              value={draft.column}
              onChange={({ target }) => change({ column: target.value })}
            />
            <Choice label="Mask" value={draft.kind} options={KINDS} onChange={(kind) => change({ kind })} />
            {draft.kind === 'sql' ? (
              <input
                aria-label="Expression"
                className="mono"
                required
                placeholder="round(amount, -2)"
                value={draft.sql}
                onChange={({ target }) => change({ sql: target.value })}
              />
            ) : (
              <div className="row">
                {draft.kind === 'partial' && (
                  <>
                    Keep the {kept('first')} {kept('last')}
                  </>
                )}
              </div>
            )}
            <button
              type="button"
              className="icon-button"
              aria-label="Remove the mask"
              onClick={() => setDrafts(drafts.filter((each) => each !== draft))}
            >
              <X size={16} />
            </button>
          </div>
        );
      })}
      <div>
        <button type="button" className="link" onClick={add}>
          <Plus size={14} /> Add a mask
        </button>
      </div>
    </div>
  );
}

function draftOf(key: number, column: string, mask: Mask): Draft {
  const details = typeof mask === 'string' ? {} : 'sql' in mask ? mask : mask.partial;
  return { key, column, kind: kindOf(mask), first: 0, last: 4, sql: '', ...details };
}

function maskOf({ kind, first, last, sql }: Draft): Mask {
  return kind === 'sql' ? { sql } : kind === 'partial' ? { partial: { first, last } } : (kind as Mask);
}
