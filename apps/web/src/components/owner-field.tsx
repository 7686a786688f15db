import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { Field } from './field.tsx';

/**
 * The field for the team that owns the table that a form creates. Set `ofSources` for a derived table, whose
 * owner defaults to that of its sources.
 */
export function OwnerField({ ofSources = false }: { ofSources?: boolean }): ReactNode {
  const teams = useCaller().data?.teams;
  if (teams?.length === 1) return null;
  return (
    <Field label="Owner" hint="The team that sees the table.">
      {teams ? (
        <select name="owner">
          <option value="">{ofSources ? 'That of its sources' : 'Choose one'}</option>
          {teams.map((team) => (
            <option key={team} value={team}>
              {team}
            </option>
          ))}
        </select>
      ) : (
        <input
          name="owner"
          dir="auto"
          maxLength={200}
          placeholder={ofSources ? 'That of its sources' : 'Nobody'}
        />
      )}
    </Field>
  );
}
