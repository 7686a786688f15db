import type { Table } from '@laketender/contracts';
import type { ReactNode, SubmitEvent } from 'react';
import { useNavigate } from 'react-router';
import { useCanOperate } from '../api/caller.ts';
import { useChangeTable, useForgetTable } from '../api/tables.ts';
import { Failure, Notice } from '../components/feedback.tsx';
import { SettingsFields, settingsOf } from './settings-fields.tsx';

export function Settings({ table }: { table: Table }): ReactNode {
  const canOperate = useCanOperate();
  const change = useChangeTable(table.id);
  const forget = useForgetTable(table.id);
  const navigate = useNavigate();

  const save = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const { writer, ...settings } = settingsOf(form);
    change.mutate({ ...settings, writer: { ...table.writer, ...writer }, paused: form.has('paused') });
  };
  const confirmForget = () => {
    if (!confirm(`Forget ${table.name}? Its jobs and receipts are deleted. Its files stay as they are.`))
      return;
    forget.mutate(undefined, { onSuccess: () => void navigate('/') });
  };

  return (
    <form className="card form" onSubmit={save} onChange={() => change.reset()}>
      <fieldset disabled={!canOperate}>
        <SettingsFields current={table} />
        <label className="row">
          <input type="checkbox" name="paused" defaultChecked={table.paused} /> Paused: start no job on this
          table
        </label>
      </fieldset>
      <Failure error={change.error ?? forget.error} />
      {change.isSuccess && <Notice tone="good">Saved.</Notice>}
      {canOperate && (
        <div className="row spread">
          <button className="button primary" disabled={change.isPending}>
            Save
          </button>
          <button type="button" className="button danger" onClick={confirmForget}>
            Forget this table
          </button>
        </div>
      )}
    </form>
  );
}
