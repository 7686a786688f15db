import type { TableChange, Writer } from '@laketender/contracts';
import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { Field } from '../components/field.tsx';
import { ProfileSelect } from '../profiles/profile-select.tsx';
import { listOf } from '../profiles/setting-input.tsx';
import { LockFields } from './lock-fields.tsx';
import { WriterFields } from './writer-fields.tsx';

interface TableFieldsProps {
  value: TableChange;
  /** In a rule, a blank leaves the setting to the rules before it. */
  isRule?: boolean;
  onChange: (part: TableChange) => void;
}

/** What can be said of a table as it is added, by hand or by a rule. */
export function TableFields({ value, isRule, onChange }: TableFieldsProps): ReactNode {
  const teams = useCaller().data?.teams;
  const blank = isRule ? 'Not set by this rule' : undefined;
  const text = (name: 'pool' | 'owner', placeholder: string) => (
    <input
      dir="auto"
      defaultValue={value[name] ?? ''}
      placeholder={blank ?? placeholder}
      onChange={({ target }) => onChange({ [name]: target.value.trim() || undefined })}
    />
  );
  return (
    <>
      <LockFields lock={value.lock} blank={blank} onChange={(lock) => onChange({ lock })} />
      <WriterFields
        writer={value.writer ?? {}}
        onChange={(writer) => onChange({ writer: isBlank(writer) ? undefined : writer })}
      />
      <div className="field-pair">
        <Field label="Profile" hint="A profile that cleans, as olap and etl do, deletes replaced files.">
          <ProfileSelect
            value={value.profile ?? ''}
            blank={blank}
            onChange={(name) => onChange({ profile: name || undefined })}
          />
        </Field>
        <Field label="Pool" hint="Whose workers run its jobs.">
          {text('pool', 'default')}
        </Field>
      </div>
      <div className="field-pair">
        <Field label="Owner">{text('owner', teams?.join(' or ') ?? 'Nobody')}</Field>
        <Field label="Tags">
          <input
            dir="auto"
            defaultValue={value.tags?.join(', ')}
            placeholder="With commas between them"
            onChange={({ target }) => onChange({ tags: listOf(target.value) })}
          />
        </Field>
      </div>
    </>
  );
}

/** An empty declaration in a rule would take the place of an earlier rule's. */
function isBlank(writer: Writer): boolean {
  return Object.values(writer).every((value) => value === undefined);
}
