import type { StorageView } from '@laketender/contracts/storages';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useChange } from '../api/change.ts';
import { deleteStorage, saveStorage, useStorageKinds, useStorages } from '../api/storages.ts';
import { Confirm } from '../components/dialog.tsx';
import { Empty } from '../components/feedback.tsx';
import { Field, requiredTextOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { newName } from '../components/new-name.ts';
import { SettingFields, settingsIn, StoredSettings } from './setting-fields.tsx';

export function Storages(): ReactNode {
  const storages = useStorages();
  const [editing, setEditing] = useState<{ storage?: StorageView }>();
  const remove = useChange(deleteStorage);
  const columns: Column<StorageView>[] = [
    {
      title: 'Storage',
      cell: ({ name, kind }) => (
        <>
          <span className="name">{name}</span>
          <small>{kind}</small>
        </>
      ),
    },
    { title: 'Prefix', cell: ({ prefix }) => <bdi className="prose mono">{prefix}</bdi> },
    { title: 'Settings', cell: (storage) => <StoredSettings {...storage} /> },
    {
      title: 'Actions',
      cell: (storage) => (
        <span className="actions">
          <button className="link" onClick={() => setEditing({ storage })}>
            Edit
          </button>
          <Confirm
            label="Delete…"
            className="link danger"
            title={`Delete the storage ${storage.name}?`}
            action="Delete the storage"
            onConfirm={() => remove.mutateAsync(storage.name)}
          >
            Its credentials are deleted. Its tables stay, and are reached through a shorter prefix or as the
            server itself.
          </Confirm>
        </span>
      ),
    },
  ];
  return (
    <>
      <div className="row spread">
        <p className="muted">
          A table uses the credentials of the longest prefix that covers it, or else the server's own.
        </p>
        <button className="button primary" onClick={() => setEditing({})}>
          <Plus size={16} /> Add a storage
        </button>
      </div>
      <PagedGrid
        label="Storages"
        listing={storages}
        columns={columns}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No storages yet">
            <p>Add one for a bucket or a cluster that needs a key, a role or an address of its own.</p>
          </Empty>
        }
      />
      {editing && (
        <StorageForm
          existing={editing.storage}
          others={storages.data ?? []}
          onClose={() => setEditing(undefined)}
        />
      )}
    </>
  );
}

interface StorageFormProps {
  existing: StorageView | undefined;
  others: StorageView[];
  onClose: () => void;
}

function StorageForm({ existing, others, onClose }: StorageFormProps) {
  const kinds = useStorageKinds().data?.items ?? [];
  const [prefix, setPrefix] = useState(existing?.prefix ?? '');
  const kind = kinds.find(({ schemes }) =>
    schemes.some((scheme) => prefix.toLowerCase().startsWith(`${scheme}://`)),
  );
  const schemes = kinds.map(({ schemes: [first] }) => `${first}://`).join(', ');
  const save = (form: FormData) =>
    saveStorage(existing?.name ?? newName(requiredTextOf(form, 'name'), others), {
      ...settingsIn(form, kind?.fields ?? []),
      prefix,
    });
  return (
    <FormDialog
      title={existing ? `Edit ${existing.name}` : 'Add a storage'}
      verb="Save"
      save={save}
      onClose={onClose}
    >
      <div className="field-pair">
        {!existing && (
          <Field label="Name">
            <input name="name" required autoFocus placeholder="finance" />
          </Field>
        )}
        <Field label="Prefix" hint={`It starts with one of ${schemes}`}>
          <input
            className="mono"
            required
            placeholder="s3://lake/finance"
            defaultValue={prefix}
            onChange={({ target }) => setPrefix(target.value.trim())}
          />
        </Field>
      </div>
      {kind && (
        <SettingFields
          key={kind.name}
          fields={kind.fields}
          stored={existing?.kind === kind.name ? existing : undefined}
        />
      )}
    </FormDialog>
  );
}
