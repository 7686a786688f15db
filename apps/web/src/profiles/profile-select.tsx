import type { ComponentProps, ReactNode } from 'react';
import { useProfileNames } from '../api/profiles.ts';

type ProfileSelectProps = Omit<ComponentProps<'select'>, 'value' | 'onChange'> & {
  value: string;
  onChange: (name: string) => void;
  /** What choosing no profile is called, if it is allowed. */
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
