import type { SettingFieldView } from '@laketender/contracts/storages';
import type { ReactNode } from 'react';
import { Field, textOf } from '../components/field.tsx';

/** What is stored of a storage or a metastore. Of a secret, only its name is known. */
interface Stored {
  settings: Record<string, string | boolean>;
  secrets: string[];
}

export function SettingFields({
  fields,
  stored,
}: {
  fields: SettingFieldView[];
  stored: Stored | undefined;
}): ReactNode {
  return (
    <div className="field-pair">
      {fields.map((field) => (
        <SettingField key={field.name} field={field} stored={stored} />
      ))}
    </div>
  );
}

function SettingField({
  field: { name, label, hint, type },
  stored,
}: {
  field: SettingFieldView;
  stored: Stored | undefined;
}) {
  const value = stored?.settings[name];
  if (type === 'switch') {
    return (
      <div className="field">
        <label className="switch">
          <input type="checkbox" name={name} defaultChecked={value === true} /> {label}
        </label>
        <small>{hint}</small>
      </div>
    );
  }
  const removal = stored?.secrets.includes(name) && (
    <>
      Leave it blank to keep the stored one.
      <label className="switch">
        <input
          type="checkbox"
          name={`remove ${name}`}
          aria-label={`Remove the stored ${label.toLowerCase()}`}
        />{' '}
        Remove the stored one
      </label>
    </>
  );
  return (
    <Field label={label} hint={removal || hint}>
      <input
        name={name}
        type={type === 'secret' ? 'password' : 'text'}
        className="mono"
        autoComplete={type === 'secret' ? 'new-password' : 'off'}
        defaultValue={typeof value === 'string' ? value : undefined}
      />
    </Field>
  );
}

/** Returns the fields as a request gives them: a blank one is left out, and a secret that is to be removed is null. */
export function settingsIn(
  form: FormData,
  fields: SettingFieldView[],
): Record<string, string | boolean | null> {
  const entries = fields.flatMap(({ name, type }) => {
    const value =
      type === 'switch'
        ? form.has(name)
        : (textOf(form, name) ?? (form.has(`remove ${name}`) ? null : undefined));
    return value === undefined ? [] : [[name, value] as const];
  });
  return Object.fromEntries(entries);
}

/** Lists what is set, and hides the values of secrets. */
export function StoredSettings({ settings, secrets }: Stored): ReactNode {
  const lines = [
    ...Object.entries(settings).map(([name, value]) => `${name}: ${value}`),
    ...secrets.map((name) => `${name}: set`),
  ];
  if (lines.length === 0) return <span className="muted">None</span>;
  return lines.map((line) => (
    <small key={line} className="prose">
      <bdi>{line}</bdi>
    </small>
  ));
}
