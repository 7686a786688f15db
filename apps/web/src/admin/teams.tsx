import type { ReactNode } from 'react';
import { Field, textOf } from '../components/field.tsx';

export function Teams({ teams }: { teams: string[] | undefined }): ReactNode {
  return teams ? <bdi className="cell">{teams.join(', ')}</bdi> : <span className="muted">All</span>;
}

export function TeamsField({ hint, teams }: { hint: string; teams?: string[] | undefined }): ReactNode {
  return (
    <Field label="Teams" hint={`One on each line. ${hint} Leave it blank for all tables.`}>
      <textarea name="teams" dir="auto" rows={2} spellCheck={false} defaultValue={teams?.join('\n')} />
    </Field>
  );
}

/** Reads one team from each line, because a team's name can contain a comma. */
export function teamsOf(form: FormData): string[] | undefined {
  return textOf(form, 'teams')?.split(/\s*\n\s*/);
}
