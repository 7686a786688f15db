import type { ComponentProps, ReactNode } from 'react';
import { useProfileNames } from '../api/profiles.ts';

type ProfileSelectProps = Omit<ComponentProps<'select'>, 'value' | 'onChange'> & {
  value: string;
  onChange: (name: string) => void;
  /** The label of the option for no profile. Without a label, that option is not offered. */
  blank?: string;
};

export function ProfileSelect({ value, onChange, blank, ...select }: ProfileSelectProps): ReactNode {
  const names = useProfileNames();
  return (
    <select {...select} value={value} onChange={({ target }) => onChange(target.value)}>
      {blank && <option value="">{blank}</option>}
      {[...new Set([...names, value])].filter(Boolean).map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
