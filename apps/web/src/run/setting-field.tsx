import type { ReactNode } from 'react';
import { Field } from '../components/field.tsx';
import { formatInstant } from '../format.ts';
import type { FormSetting } from './form-settings.ts';

interface Props {
  setting: FormSetting;
  initial: string | undefined;
  /** The instant times of the table's savepoints, oldest first. */
  savepoints: string[];
}

export function SettingField(props: Props): ReactNode {
  const { name, kind, field } = props.setting;
  const { label, hint } = field;
  if (kind === 'switch') {
    return (
      <label className="switch">
        <input type="checkbox" name={name} /> {label}
      </label>
    );
  }
  const lacksSavepoints = kind === 'savepoint' && props.savepoints.length === 0;
  return (
    <Field
      label={kind === 'size' ? `${label} (MiB)` : label}
      hint={lacksSavepoints ? 'This table has no savepoint.' : hint}
    >
      <Control {...props} />
    </Field>
  );
}

function Control({ setting, initial, savepoints }: Props) {
  const shared = { name: setting.name, required: setting.required, defaultValue: initial };
  const { placeholder } = setting.field;
  switch (setting.kind) {
    case 'choice':
    case 'savepoint': {
      const times = savepoints
        .toReversed()
        .map((time) => [time, [formatInstant(time), time.slice(14)].filter(Boolean).join('.')]);
      return (
        <select {...shared}>
          {(setting.kind === 'choice' ? Object.entries(setting.options) : times).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      );
    }
    case 'partitions':
      return <textarea {...shared} rows={1} placeholder={placeholder} />;
    case 'text':
    case 'instant':
    case 'columns':
      return <input {...shared} placeholder={placeholder} />;
    default:
      return (
        <input
          {...shared}
          type="number"
          placeholder={placeholder}
          min={setting.kind === 'count' ? 1 : 0}
          step={setting.kind === 'count' ? 1 : 'any'}
        />
      );
  }
}
