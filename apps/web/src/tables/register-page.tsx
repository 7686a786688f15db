import type { ReactNode, SubmitEvent } from 'react';
import { Link, useNavigate } from 'react-router';
import { useRegisterTable } from '../api/tables.ts';
import { Failure, Spinner } from '../components/feedback.tsx';
import { Field, textOf } from '../components/field.tsx';
import { PageHeading } from '../components/shell.tsx';
import { SettingsFields, settingsOf } from './settings-fields.tsx';

export function RegisterPage(): ReactNode {
  const register = useRegisterTable();
  const navigate = useNavigate();

  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    register.mutate(
      { path: textOf(form, 'path') ?? '', name: textOf(form, 'name'), ...settingsOf(form) },
      { onSuccess: ({ id }) => void navigate(`/tables/${id}`) },
    );
  };

  return (
    <>
      <PageHeading title="Register a table" parent={{ to: '/', label: 'Tables' }} />
      <form className="card form" onSubmit={submit}>
        <Field
          label="Path"
          hint={
            <>
              The folder that holds <code>.hoodie</code>, as the server sees it, or its <code>s3://</code>{' '}
              URL.
            </>
          }
        >
          <input name="path" className="mono" required autoFocus placeholder="/data/warehouse/trips" />
        </Field>
        <Field label="Name">
          <input name="name" maxLength={200} placeholder="The table's own name" />
        </Field>
        <SettingsFields />
        <Failure error={register.error} />
        <div className="row">
          <button className="button primary" disabled={register.isPending}>
            {register.isPending && <Spinner />} Register
          </button>
          <Link to="/" className="button">
            Cancel
          </Link>
        </div>
      </form>
    </>
  );
}
