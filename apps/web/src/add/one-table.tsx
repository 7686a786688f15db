import { OBSERVE } from '@laketender/contracts/profiles';
import type { Table, TableChange } from '@laketender/contracts/tables';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { Link, useSearchParams } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useRegisterTable, useTable } from '../api/tables.ts';
import { Empty, Failure, Loaded, Notice, Spinner } from '../components/feedback.tsx';
import { Field, textOf } from '../components/field.tsx';
import { TableFields } from './table-fields.tsx';
import { WriterSettingsPanel } from './writer-settings.tsx';

/** Shows the form that adds a table and, once it is added, the settings that its writers need. */
export function OneTable(): ReactNode {
  const [params, setParams] = useSearchParams();
  const canOperate = useCanOperate();
  const added = params.get('added');
  if (added) return <Added id={added} />;
  if (!canOperate) return <Empty title="Only operators and admins add tables" />;
  return <TableForm onAdded={({ id }) => setParams({ added: id })} />;
}

function TableForm({ onAdded }: { onAdded: (table: Table) => void }) {
  const register = useRegisterTable();
  const [settings, setSettings] = useState<TableChange>({ profile: OBSERVE });
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    register.mutate(
      { ...settings, path: textOf(form, 'path') ?? '', name: textOf(form, 'name') },
      { onSuccess: onAdded },
    );
  };
  return (
    <form className="card form" onSubmit={submit}>
      <Field
        label="Path"
        hint="The folder that holds .hoodie, as the server sees it, or its URL, such as s3:// or hdfs://."
      >
        <input name="path" className="mono" required placeholder="/data/warehouse/trips" />
      </Field>
      <Field label="Name">
        <input name="name" dir="auto" maxLength={200} placeholder="The table's own name" />
      </Field>
      <TableFields value={settings} onChange={(part) => setSettings({ ...settings, ...part })} />
      <Failure error={register.error} />
      <div className="row">
        <button className="button primary" disabled={register.isPending}>
          {register.isPending && <Spinner />} Add the table
        </button>
      </div>
    </form>
  );
}

function Added({ id }: { id: string }) {
  return (
    <Loaded query={useTable(id)}>
      {(table) => (
        <>
          <Notice tone="good">
            Added <bdi>{table.name}</bdi>, with the profile {table.profile}.
          </Notice>
          <div className="row">
            <Link to={`/tables/${table.id}`} className="button primary">
              Open the table
            </Link>
            <Link to="/add" className="button">
              Add another
            </Link>
          </div>
          <WriterSettingsPanel table={table} />
        </>
      )}
    </Loaded>
  );
}
