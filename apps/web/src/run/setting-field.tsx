import type { ReactNode } from 'react';
import { Field } from '../components/field.tsx';
import { formatInstant } from '../format.ts';
import type { Setting } from './settings.ts';

interface Props {
  setting: Setting;
  initial: string | undefined;
  /** The instant times of the table's savepoints, oldest first. */
  savepoints: string[];
}

export function SettingField(props: Props): ReactNode {
  const { name, label, kind, hint } = props.setting;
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

function Control({
  setting: { name, kind, placeholder, required, options = {} },
  initial,
  savepoints,
}: Props) {
  const shared = { name, required, defaultValue: initial };
  switch (kind) {
    case 'choice':
    case 'savepoint': {
      const times = savepoints
        .toReversed()
        .map((time) => [time, [formatInstant(time), time.slice(14)].filter(Boolean).join('.')]);
      return (
        <select {...shared}>
          {(kind === 'choice' ? Object.entries(options) : times).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      );
    }
    case 'lines':
      return <textarea {...shared} rows={1} placeholder={placeholder} />;
    case 'text':
    case 'columns':
      return <input {...shared} placeholder={placeholder} />;
    default:
      return (
        <input
          {...shared}
          type="number"
          placeholder={placeholder}
          min={kind === 'count' ? 1 : 0}
          step={kind === 'count' ? 1 : 'any'}
        />
      );
  }
}
