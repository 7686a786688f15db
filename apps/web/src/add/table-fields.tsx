import type { TableChange } from '@laketender/contracts/tables';
import type { Writer } from '@laketender/contracts/writers';
import type { ReactNode } from 'react';
import { useCaller } from '../api/caller.ts';
import { Field } from '../components/field.tsx';
import { ProfileSelect } from '../profiles/profile-select.tsx';
import { listOf } from '../profiles/setting-input.tsx';
import { LockFields } from './lock-fields.tsx';
import { WriterFields } from './writer-fields.tsx';

interface TableFieldsProps {
  value: TableChange;
  /** Whether the fields edit a discovery rule, in which a blank field leaves the setting to earlier rules. */
  isRule?: boolean;
  onChange: (part: TableChange) => void;
}

/** The fields for the settings that a table gets when it is added, by hand or by a discovery rule. */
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

/** A blank writer declaration is left out, because in a rule it would replace that of an earlier rule. */
function isBlank(writer: Writer): boolean {
  return Object.values(writer).every((value) => value === undefined);
}
