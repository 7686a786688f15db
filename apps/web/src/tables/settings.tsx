import type { Table } from '@laketender/contracts/tables';
import { useId, useState, type ReactNode, type SubmitEvent } from 'react';
import { useNavigate } from 'react-router';
import { LockFields } from '../add/lock-fields.tsx';
import { WriterFields } from '../add/writer-fields.tsx';
import { WriterSettingsPanel } from '../add/writer-settings.tsx';
import { useCanOperate } from '../api/caller.ts';
import { usePoolNames } from '../api/pools.ts';
import { useChangeTable, useUnregisterTable } from '../api/tables.ts';
import { Confirm } from '../components/dialog.tsx';
import { Failure, Notice } from '../components/feedback.tsx';
import { Field, textOf } from '../components/field.tsx';
import { TablePolicyPanel } from '../profiles/table-policy.tsx';
import { CatalogPanel } from './catalog.tsx';

export function Settings({ table }: { table: Table }): ReactNode {
  return (
    <>
      <General table={table} />
      <TablePolicyPanel table={table} />
      <WriterSettingsPanel table={table} />
      <CatalogPanel table={table} />
      {useCanOperate() && <Unregister table={table} />}
    </>
  );
}

function General({ table }: { table: Table }) {
  const canOperate = useCanOperate();
  const change = useChangeTable(table.id);
  const pools = usePoolNames();
  const poolList = useId();
  // The fields are reset when someone else saves. Otherwise saving here would undo that person's change, even
  // a change of the lock.
  const saved = JSON.stringify([table.name, table.owner, table.pool, table.tags, table.lock, table.writer]);
  const [edit, setEdit] = useState({ saved, lock: table.lock, writer: table.writer });
  if (edit.saved !== saved) setEdit({ saved, lock: table.lock, writer: table.writer });
  const { lock, writer } = edit;

  const save = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    change.mutate({
      lock,
      writer,
      name: textOf(form, 'name'),
      pool: textOf(form, 'pool'),
      owner: textOf(form, 'owner') ?? null,
      tags: (textOf(form, 'tags') ?? '')
        .split('\n')
        .map((tag) => tag.trim())
        .filter(Boolean),
    });
  };

  return (
    <form
      className="card form wide general"
      aria-label="Table and writers"
      onSubmit={save}
      onChange={() => change.reset()}
    >
      <h2>Table and writers</h2>
      <div className="halves" key={saved}>
        <fieldset disabled={!canOperate}>
          <div className="field-pair">
            <Field label="Name">
              <input name="name" dir="auto" required maxLength={200} defaultValue={table.name} />
            </Field>
            <Field label="Owner">
              <input name="owner" dir="auto" maxLength={200} defaultValue={table.owner ?? ''} />
            </Field>
            <Field label="Pool" hint="Only its workers run this table's jobs.">
              <input name="pool" required list={poolList} defaultValue={table.pool} />
            </Field>
            <Field label="Tags" hint="One on each line.">
              <textarea name="tags" defaultValue={table.tags.join('\n')} />
            </Field>
          </div>
          <datalist id={poolList}>
            {pools.map((pool) => (
              <option key={pool} value={pool} />
            ))}
          </datalist>
        </fieldset>
        <fieldset disabled={!canOperate}>
          <LockFields lock={lock} onChange={(chosen) => setEdit({ ...edit, lock: chosen ?? null })} />
          <WriterFields
            writer={writer}
            evidence={table.writerEvidence}
            onChange={(changed) => setEdit({ ...edit, writer: changed })}
          />
        </fieldset>
      </div>
      <Failure error={change.error} />
      {change.isSuccess && <Notice tone="good">Saved.</Notice>}
      {canOperate && (
        <div className="row">
          <button className="button primary" disabled={change.isPending}>
            Save
          </button>
        </div>
      )}
    </form>
  );
}

function Unregister({ table }: { table: Table }) {
  const unregister = useUnregisterTable(table.id);
  const navigate = useNavigate();
  return (
    <div className="card row spread unregister">
      <span>Stop watching and serving this table. Its files stay as they are.</span>
      <Confirm
        label="Unregister this table"
        title={
          <>
            Unregister <bdi>{table.name}</bdi>?
          </>
        }
        action="Unregister the table"
        onConfirm={() => unregister.mutateAsync().then(() => navigate('/'))}
      >
        Its settings, jobs, receipts, history and consumers' checkpoints are deleted from Laketender. Nothing
        is deleted from <bdi className="mono">{table.path}</bdi>.
      </Confirm>
    </div>
  );
}
