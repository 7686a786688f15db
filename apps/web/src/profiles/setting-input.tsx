import type { Window } from '@laketender/contracts/settings';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatSetting, type SettingField } from './fields.ts';
import { nightWindow, WindowFields } from './window-fields.tsx';

const MIB = 2 ** 20;

interface InputProps {
  field: SettingField;
  /** Undefined while the setting is inherited. */
  value: unknown;
  inherited: unknown;
  isInvalid: boolean;
  onChange: (value: unknown) => void;
}

/** The input for one setting. A blank input means the inherited value, which is shown as its placeholder. */
export function SettingInput(props: InputProps): ReactNode {
  const { field, value, inherited, isInvalid, onChange } = props;
  const common = { 'aria-label': field.title, 'aria-invalid': isInvalid };
  if (field.kind === 'windows') return <WindowList {...props} />;
  if (field.kind === 'columns') {
    return (
      <input
        {...common}
        dir="auto"
        defaultValue={(value as string[] | undefined)?.join(', ')}
        placeholder={formatSetting(field, inherited)}
        onChange={({ target }) => onChange(listOf(target.value))}
      />
    );
  }
  if (field.kind === 'number') {
    const scale = field.unit === 'bytes' ? MIB : 1;
    const scaled = (amount: number) => (scale === 1 ? amount : Math.round(amount * scale));
    return (
      <span className="with-unit">
        <input
          {...common}
          inputMode="decimal"
          defaultValue={typeof value === 'number' ? value / scale : ''}
          placeholder={typeof inherited === 'number' ? String(inherited / scale) : 'None'}
          onChange={({ target }) => onChange(target.value.trim() ? scaled(Number(target.value)) : undefined)}
        />
        <span className="muted">{field.unit === 'bytes' ? 'MiB' : field.unit}</span>
      </span>
    );
  }
  const choices: unknown[] = field.kind === 'flag' ? [true, false] : field.choices;
  return (
    <select
      {...common}
      className={value === undefined ? 'muted' : undefined}
      value={choices.indexOf(value)}
      onChange={({ target }) => onChange(choices[Number(target.value)])}
    >
      <option value={-1}>{formatSetting(field, inherited)} (inherited)</option>
      {choices.map((choice, position) => (
        <option key={position} value={position}>
          {formatSetting(field, choice)}
        </option>
      ))}
    </select>
  );
}

/** Splits a comma-separated text into its items. Returns undefined if there are none. */
export function listOf(text: string): string[] | undefined {
  const parts = text.split(',').flatMap((part) => part.trim() || []);
  return parts.length > 0 ? parts : undefined;
}

function WindowList({ field, value, inherited, onChange }: InputProps) {
  const windows = (value ?? []) as Window[];
  const change = (changed: Window[]) => onChange(changed.length > 0 ? changed : undefined);
  return (
    <>
      {windows.length === 0 && <span className="muted">{formatSetting(field, value ?? inherited)}</span>}
      {windows.map((window, position) => (
        <WindowFields
          key={position}
          label={`Window ${position + 1}`}
          window={window}
          onChange={(changed) => change(windows.with(position, changed))}
          onRemove={() => change(windows.toSpliced(position, 1))}
        />
      ))}
      <button type="button" className="link edits" onClick={() => change([...windows, nightWindow()])}>
        <Plus size={14} /> Add a window
      </button>
    </>
  );
}
