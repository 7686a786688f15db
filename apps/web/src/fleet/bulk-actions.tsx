import type { BulkChange, BulkOutcome } from '@laketender/contracts/tables';
import { useState, type ReactNode, type SubmitEvent } from 'react';
import { usePoolNames } from '../api/pools.ts';
import { useProfileNames } from '../api/profiles.ts';
import { useBulkChange } from '../api/tables.ts';
import { Dialog } from '../components/dialog.tsx';
import { Failure, Spinner } from '../components/feedback.tsx';
import { Field, textOf } from '../components/field.tsx';

interface Action {
  label: string;
  effect: string;
  field?: ReactNode;
  changeOf: (value: string) => BulkChange['change'];
}

const TAG_FIELD = (
  <Field label="Tag">
    <input name="value" autoFocus required maxLength={100} />
  </Field>
);

const ACTIONS: Action[] = [
  {
    label: 'Pause',
    effect: 'No job starts on a paused table. Jobs that are running go on.',
    changeOf: () => ({ paused: true }),
  },
  { label: 'Resume', effect: 'Work that is due starts at once.', changeOf: () => ({ paused: false }) },
  {
    label: 'Set profile',
    effect:
      'Work that the profile finds due starts at once. Its cleaning deletes the replaced files that it does not keep, which limits time travel. Overrides stay.',
    field: <NameField label="Profile" useNames={useProfileNames} />,
    changeOf: (profile) => ({ profile }),
  },
  {
    label: 'Move to pool',
    effect: "New jobs go to that pool's workers.",
    field: <NameField label="Pool" useNames={usePoolNames} />,
    changeOf: (pool) => ({ pool }),
  },
  {
    label: 'Set owner',
    effect: 'Leave it blank to remove the owner.',
    field: (
      <Field label="Owner">
        <input name="value" autoFocus maxLength={200} />
      </Field>
    ),
    changeOf: (owner) => ({ owner: owner || null }),
  },
  { label: 'Add tag', effect: 'Other tags stay.', field: TAG_FIELD, changeOf: (tag) => ({ addTags: [tag] }) },
  {
    label: 'Remove tag',
    effect: 'Other tags stay.',
    field: TAG_FIELD,
    changeOf: (tag) => ({ removeTags: [tag] }),
  },
];

interface BulkProps {
  tables: BulkChange['tables'];
  /** A description of the selection, such as "3 tables". */
  what: string;
  onDone: (outcome: BulkOutcome) => void;
}

export function BulkActions({ children, ...bulk }: BulkProps & { children: ReactNode }): ReactNode {
  const [chosen, setChosen] = useState<Action>();
  return (
    <div className="card bulk row spread" role="group" aria-label="Change the selected tables">
      <div className="row">
        <strong role="status">Selected: {bulk.what}</strong>
        {children}
      </div>
      <div className="row">
        {ACTIONS.map((action) => (
          <button key={action.label} className="button" onClick={() => setChosen(action)}>
            {action.label}
          </button>
        ))}
      </div>
      {chosen && <BulkDialog {...bulk} action={chosen} onClose={() => setChosen(undefined)} />}
    </div>
  );
}

function BulkDialog({
  tables,
  what,
  onDone,
  action,
  onClose,
}: BulkProps & { action: Action; onClose: () => void }) {
  const bulk = useBulkChange();
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const change = action.changeOf(textOf(new FormData(event.currentTarget), 'value') ?? '');
    bulk.mutate({ tables, change }, { onSuccess: onDone });
  };
  return (
    <Dialog title={`${action.label}: ${what}`} onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        {action.field}
        <p className="muted">{action.effect}</p>
        <Failure error={bulk.error} />
        <div className="row end">
          <button type="button" className="button" onClick={onClose}>
            Cancel
          </button>
          <button className="button primary" disabled={bulk.isPending}>
            {bulk.isPending && <Spinner />} {action.label}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

function NameField({ label, useNames }: { label: string; useNames: () => string[] }) {
  return (
    <Field label={label}>
      <select name="value" autoFocus required defaultValue="">
        <option value="">Choose…</option>
        {useNames().map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </Field>
  );
}
