import { findLockProvider, lockProviderOf, SHARED_LOCKS, type LockSpec } from '@laketender/locks/lock-spec';
import type { ReactNode } from 'react';
import { Field } from '../components/field.tsx';

const OPTIONS = [...SHARED_LOCKS, lockProviderOf({ provider: 'none' })];
const UNDECLARED_HINT =
  'Laketender writes nothing to a table until you declare the lock that its writers use.';

interface LockFieldsProps {
  lock: LockSpec | null | undefined;
  /** The label of the option that declares no lock. */
  blank?: string;
  onChange: (lock: LockSpec | undefined) => void;
}

export function LockFields({
  lock,
  blank = 'Not declared: observe only',
  onChange,
}: LockFieldsProps): ReactNode {
  return (
    <>
      <Field label="Writers' lock" hint={lock ? lockProviderOf(lock).form.hint : UNDECLARED_HINT}>
        <select value={lock?.provider ?? ''} onChange={({ target }) => onChange(emptyLockOf(target.value))}>
          <option value="">{blank}</option>
          {OPTIONS.map(({ name, form }) => (
            <option key={name} value={name}>
              {form.option ?? form.label}
            </option>
          ))}
        </select>
      </Field>
      {lock && <ProviderFields key={lock.provider} lock={lock} onChange={onChange} />}
    </>
  );
}

function ProviderFields({
  lock,
  onChange,
}: {
  lock: LockSpec;
  onChange: (lock: LockSpec) => void;
}): ReactNode {
  const values: Record<string, string | undefined> = lock;
  const fields = lockProviderOf(lock).form.fields.map(({ name, label, hint, placeholder, isRequired }) => (
    <Field key={name} label={label} hint={hint}>
      <input
        className="mono"
        required={isRequired}
        placeholder={placeholder}
        defaultValue={values[name]}
        onChange={({ target }) =>
          onChange({ ...lock, [name]: target.value.trim() || (isRequired ? '' : undefined) })
        }
      />
    </Field>
  ));
  return fields.length > 1 ? <div className="field-pair">{fields}</div> : fields;
}

/** Returns the lock that the form starts from, whose required fields are still empty. */
function emptyLockOf(provider: string): LockSpec | undefined {
  const required = findLockProvider(provider)?.form.fields.filter(({ isRequired }) => isRequired);
  return (
    required && ({ provider, ...Object.fromEntries(required.map(({ name }) => [name, ''])) } as LockSpec)
  );
}
