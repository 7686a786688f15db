import type { CatalogPlace, CatalogSync } from '@laketender/contracts/metastores';
import { useState, type ReactNode } from 'react';
import { useMetastoreNames } from '../api/metastores.ts';
import { Badge } from './feedback.tsx';
import { Field, requiredTextOf, textOf } from './field.tsx';

const STATES = {
  idle: { tone: 'neutral', label: 'Nothing to sync yet' },
  pending: { tone: 'info', label: 'Waiting to sync' },
  synced: { tone: 'good', label: 'Synced' },
  failing: { tone: 'bad', label: 'Sync is failing' },
} as const;

interface CatalogFieldsProps {
  place?: CatalogPlace | null;
  isRequired?: boolean;
  /** Leaves the name out, for a form that makes several tables. */
  isForMany?: boolean;
}

/** The fields for a table's place in a metastore. Without any metastore, there are none. */
export function CatalogFields({ place, isRequired, isForMany }: CatalogFieldsProps): ReactNode {
  const metastores = useMetastoreNames();
  const [chosen, setChosen] = useState(place?.metastore);
  if (metastores.length === 0) return null;
  const metastore = chosen ?? (isRequired ? metastores[0] : '');
  return (
    <div className="field-pair">
      <Field label="Metastore" hint="Where Spark, Trino and Athena find the table.">
        <select name="catalog metastore" value={metastore} onChange={({ target }) => setChosen(target.value)}>
          {!isRequired && <option value="">None</option>}
          {metastores.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      {metastore && (
        <>
          <Field label="Database in the metastore">
            <input name="catalog database" className="mono" required defaultValue={place?.database} />
          </Field>
          {!isForMany && (
            <Field
              label="Name in the metastore"
              hint="If the table is merge-on-read, it also gets _ro and _rt."
            >
              <input name="catalog table" className="mono" required defaultValue={place?.table} />
            </Field>
          )}
        </>
      )}
    </div>
  );
}

export function catalogPlaceIn(form: FormData): CatalogPlace | undefined {
  const metastore = textOf(form, 'catalog metastore');
  if (metastore === undefined) return undefined;
  return {
    metastore,
    database: requiredTextOf(form, 'catalog database'),
    table: requiredTextOf(form, 'catalog table'),
  };
}

export function CatalogState({
  sync: { metastore, database, table, state, error },
}: {
  sync: CatalogSync;
}): ReactNode {
  return (
    <>
      <span className="prose">
        <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>{' '}
        <span className="mono">
          {database}.{table}
        </span>{' '}
        in {metastore}
      </span>
      {error && <small>{error}</small>}
    </>
  );
}
