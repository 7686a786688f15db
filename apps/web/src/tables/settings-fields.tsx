import type { Lock, ProfileName, Table } from '@laketender/contracts';
import { useState, type ReactNode } from 'react';
import { Field, textOf } from '../components/field.tsx';

type Declared = Pick<Table, 'profile' | 'lock' | 'writer'>;

const LOCK_HINTS: Record<string, string> = {
  '': 'Laketender writes nothing to a table until you declare the lock that its writers use.',
  filesystem: "For writers that use Hudi's FileSystemBasedLockProvider.",
  none: 'Only if no other process writes to this table while a job runs. If one does, rows can be lost.',
};

/** The fields that registering a table and changing it have in common. */
export function SettingsFields({ current }: { current?: Declared }): ReactNode {
  const [provider, setProvider] = useState<string>(current?.lock?.provider ?? '');
  const lockPath = current?.lock?.provider === 'filesystem' ? current.lock.path : undefined;
  return (
    <>
      <Field label="Writers' lock" hint={LOCK_HINTS[provider]}>
        <select name="provider" value={provider} onChange={(event) => setProvider(event.target.value)}>
          <option value="">Not declared: observe only</option>
          <option value="filesystem">File-system lock</option>
          <option value="none">None: nothing else writes here</option>
        </select>
      </Field>
      {provider === 'filesystem' && (
        <Field
          label="Lock folder"
          hint={
            <>
              The writers' <code>hoodie.write.lock.filesystem.path</code>, if they set it.
            </>
          }
        >
          <input name="lockPath" className="mono" defaultValue={lockPath} placeholder="Hudi's default" />
        </Field>
      )}
      <Field
        label="Profile"
        hint="Under every profile, a new compaction is planned only when you ask for one."
      >
        <select name="profile" defaultValue={current?.profile}>
          <option value="observe">observe: run nothing unasked</option>
          <option value="olap">olap: run the writers' pending plans at once</option>
          <option value="etl">etl: run the writers' pending plans at once</option>
        </select>
      </Field>
      <div className="field-pair">
        <Field label="Writers' time zone" hint="Such as UTC or Europe/Paris.">
          <input name="timezone" defaultValue={current?.writer.timezone} placeholder="Inferred" />
        </Field>
        <Field
          label="Writers' index"
          hint={
            <>
              Their <code>hoodie.index.type</code>, such as BLOOM.
            </>
          }
        >
          <input name="index" defaultValue={current?.writer.index} placeholder="Inferred" />
        </Field>
      </div>
    </>
  );
}

export function settingsOf(form: FormData): Declared {
  return {
    profile: textOf(form, 'profile') as ProfileName,
    lock: declaredLock(form),
    writer: { timezone: textOf(form, 'timezone'), index: textOf(form, 'index') },
  };
}

function declaredLock(form: FormData): Lock | null {
  const provider = textOf(form, 'provider');
  if (provider === 'filesystem') return { provider, path: textOf(form, 'lockPath') };
  return provider === 'none' ? { provider } : null;
}
