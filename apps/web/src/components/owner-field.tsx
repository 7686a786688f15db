import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { Field } from './field.tsx';

/** The team of a table that a form creates. `blank` says whose it is otherwise. */
export function OwnerField({ blank }: { blank: string }): ReactNode {
  const teams = useCaller().data?.teams;
  if (teams?.length === 1) return null;
  return (
    <Field label="Owner" hint="The team that sees the table.">
      {teams ? (
        <select name="owner">
          {teams.map((team) => (
            <option key={team} value={team}>
              {team}
            </option>
          ))}
        </select>
      ) : (
        <input name="owner" dir="auto" maxLength={200} placeholder={blank} />
      )}
    </Field>
  );
}
