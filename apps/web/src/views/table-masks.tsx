import type { Table } from '@laketender/contracts/tables';
import { useState, type ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { saveMasks, useMasks } from '../api/masks.ts';
import { Notice } from '../components/feedback.tsx';
import { FormDialog } from '../components/form-dialog.tsx';
import { describeMasks, MaskFields, masksIn } from './mask-fields.tsx';

export function TableMasks({ table }: { table: Table }): ReactNode {
  const { masks, adminsOnly } = useMasks(table).data ?? {};
  const isAdmin = useCaller().data?.role === 'admin';
  const [isEditing, setEditing] = useState(false);
  if (!masks) return null;
  const described = describeMasks(masks);
  if (!isAdmin)
    return (
      described && (
        <Notice tone="neutral">
          Masked for you: <bdi>{described}</bdi>.
        </Notice>
      )
    );
  return (
    <>
      <Notice tone="neutral">
        {adminsOnly ? (
          <>
            Only admins see these rows. <bdi>{adminsOnly}</bdi>
          </>
        ) : described ? (
          <>
            You see every value. Masked for everyone below admin: <bdi>{described}</bdi>.
          </>
        ) : (
          'Every viewer sees these values.'
        )}{' '}
        <button className="link" onClick={() => setEditing(true)}>
          Edit the masks
        </button>
      </Notice>
      {isEditing && (
        <FormDialog
          title={`Masks of ${table.name}`}
          verb="Save"
          save={(form) =>
            saveMasks(table, { masks: masksIn(form), liftsMasks: form.has('liftsMasks') || undefined })
          }
          onClose={() => setEditing(false)}
        >
          <p className="muted">
            They hold for everyone below admin: in previews, queries, snapshots, change feeds and views.
          </p>
          <MaskFields table={table.name} initial={masks} />
          {adminsOnly && (
            <label className="switch">
              <input type="checkbox" name="liftsMasks" /> Let everyone read this table and its earlier
              versions, under these masks
            </label>
          )}
        </FormDialog>
      )}
    </>
  );
}
