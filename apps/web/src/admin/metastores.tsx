import type { MetastoreSettings, MetastoreView } from '@laketender/contracts/metastores';
import type { SettingFieldView } from '@laketender/contracts/storages';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useChange } from '../api/change.ts';
import { deleteMetastore, saveMetastore, useMetastores } from '../api/metastores.ts';
import { Confirm } from '../components/dialog.tsx';
import { Empty } from '../components/feedback.tsx';
import { Field, listOf, requiredTextOf } from '../components/field.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { PagedGrid, type Column } from '../components/grid.tsx';
import { newName } from '../components/new-name.ts';
import { SettingFields, settingsIn, StoredSettings } from './setting-fields.tsx';

type Kind = MetastoreView['kind'];

const KINDS: Record<Kind, { label: string; fields: SettingFieldView[] }> = {
  hive: {
    label: 'Hive metastore',
    fields: [
      {
        name: 'uris',
        label: 'URIs',
        hint: 'Such as thrift://metastore:9083, with commas between them.',
        type: 'text',
      },
      {
        name: 'principal',
        label: 'Kerberos principal',
        hint: "The metastore's own, such as hive/_HOST@REALM, if it has one.",
        type: 'text',
      },
    ],
  },
  glue: {
    label: 'AWS Glue',
    fields: [
      { name: 'region', label: 'Region', hint: "By default, the server's.", type: 'text' },
      {
        name: 'catalogId',
        label: 'Catalog ID',
        hint: 'Only for the catalog of another account.',
        type: 'text',
      },
      {
        name: 'accessKeyId',
        label: 'Access key ID',
        hint: "Without a key, the server's own AWS identity is used.",
        type: 'text',
      },
      {
        name: 'secretAccessKey',
        label: 'Secret access key',
        hint: 'The secret of that key.',
        type: 'secret',
      },
      { name: 'sessionToken', label: 'Session token', hint: 'Only for a temporary key.', type: 'secret' },
      { name: 'roleArn', label: 'Role to assume', hint: 'The ARN of a role.', type: 'text' },
      {
        name: 'externalId',
        label: 'External ID',
        hint: "If the role's trust policy asks for one.",
        type: 'text',
      },
      { name: 'endpoint', label: 'Endpoint', hint: 'The URL of a private endpoint.', type: 'urls' },
    ],
  },
};

export function Metastores(): ReactNode {
  const metastores = useMetastores();
  const [editing, setEditing] = useState<{ metastore?: MetastoreView }>();
  const remove = useChange(deleteMetastore);
  const columns: Column<MetastoreView>[] = [
    {
      title: 'Metastore',
      cell: ({ name, kind }) => (
        <>
          <span className="name">{name}</span>
          <small>{KINDS[kind].label}</small>
        </>
      ),
    },
    { title: 'Settings', cell: (metastore) => <StoredSettings {...metastore} /> },
    {
      title: 'Open databases',
      cell: ({ openDatabases }) => <span className="prose">{openDatabases.join(', ') || 'None'}</span>,
    },
    {
      title: 'Actions',
      cell: (metastore) => (
        <span className="actions">
          <button className="link" onClick={() => setEditing({ metastore })}>
            Edit
          </button>
          <Confirm
            label="Delete…"
            className="link danger"
            title={`Delete the metastore ${metastore.name}?`}
            action="Delete the metastore"
            onConfirm={() => remove.mutateAsync(metastore.name)}
          >
            No table is synced to it any more. Its entries stay as they are.
          </Confirm>
        </span>
      ),
    },
  ];
  return (
    <>
      <div className="row spread">
        <p className="muted">
          Laketender discovers tables in a metastore, and keeps their entries right after its work.
        </p>
        <button className="button primary" onClick={() => setEditing({})}>
          <Plus size={16} /> Add a metastore
        </button>
      </div>
      <PagedGrid
        label="Metastores"
        listing={metastores}
        columns={columns}
        keyOf={({ name }) => name}
        empty={
          <Empty title="No metastores yet">
            <p>Add your Hive metastore or Glue catalog, and then a discovery that looks in it.</p>
          </Empty>
        }
      />
      {editing && (
        <MetastoreForm
          existing={editing.metastore}
          others={metastores.data ?? []}
          onClose={() => setEditing(undefined)}
        />
      )}
    </>
  );
}

interface MetastoreFormProps {
  existing: MetastoreView | undefined;
  others: MetastoreView[];
  onClose: () => void;
}

function MetastoreForm({ existing, others, onClose }: MetastoreFormProps) {
  const [kind, setKind] = useState<Kind>(existing?.kind ?? 'hive');
  const { fields } = KINDS[kind];
  const save = (form: FormData) => {
    const settings = {
      kind,
      ...settingsIn(form, fields),
      openDatabases: listOf(form, 'openDatabases') ?? [],
    };
    return saveMetastore(
      existing?.name ?? newName(requiredTextOf(form, 'name'), others),
      settings as MetastoreSettings,
    );
  };
  return (
    <FormDialog
      title={existing ? `Edit ${existing.name}` : 'Add a metastore'}
      verb="Save"
      save={save}
      onClose={onClose}
    >
      {!existing && (
        <div className="field-pair">
          <Field label="Name">
            <input name="name" required autoFocus placeholder="warehouse" />
          </Field>
          <Field label="Kind">
            <select value={kind} onChange={({ target }) => setKind(target.value as Kind)}>
              {Object.entries(KINDS).map(([value, { label }]) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
        </div>
      )}
      <SettingFields key={kind} fields={fields} stored={existing} />
      <Field
        label="Open databases"
        hint="Those in which operators may register tables, with commas between them. An admin may use any."
      >
        <input name="openDatabases" className="mono" defaultValue={existing?.openDatabases.join(', ')} />
      </Field>
    </FormDialog>
  );
}
