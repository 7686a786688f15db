import type { Lock, Table } from '@laketender/contracts';
import { useState, type ReactNode } from 'react';
import { Field, textOf } from '../components/field.tsx';

type Declared = Pick<Table, 'profile' | 'lock' | 'writer'>;

const LOCK_HINTS: Record<string, string> = {
  '': 'Laketender writes nothing to a table until you declare the lock that its writers use.',
  filesystem: "For writers that use Hudi's FileSystemBasedLockProvider.",
  storage: "For writers that use Hudi's StorageBasedLockProvider, on S3.",
  zookeeper: "For writers that use one of Hudi's ZooKeeper lock providers.",
  none: 'Only if no other process writes to this table while a job runs. If one does, rows can be lost.',
};

/** The fields that registering a table and changing it have in common. */
export function SettingsFields({ current }: { current?: Declared }): ReactNode {
  const [provider, setProvider] = useState<string>(current?.lock?.provider ?? '');
  const lockPath = current?.lock?.provider === 'filesystem' ? current.lock.path : undefined;
  const zookeeper = current?.lock?.provider === 'zookeeper' ? current.lock : undefined;
  return (
    <>
      <Field label="Writers' lock" hint={LOCK_HINTS[provider]}>
        <select name="provider" value={provider} onChange={(event) => setProvider(event.target.value)}>
          <option value="">Not declared: observe only</option>
          <option value="filesystem">File-system lock</option>
          <option value="storage">Storage lock</option>
          <option value="zookeeper">ZooKeeper lock</option>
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
      {provider === 'zookeeper' && (
        <div className="field-pair">
          <Field label="ZooKeeper servers" hint="HOST:PORT, with commas between them.">
            <input
              name="servers"
              className="mono"
              required
              defaultValue={zookeeper?.servers}
              placeholder="zk1:2181,zk2:2181"
            />
          </Field>
          <Field label="ZooKeeper path" hint="The writers' base path and lock key, such as /hudi/trips.">
            <input
              name="lockPath"
              className="mono"
              defaultValue={zookeeper?.path}
              placeholder="From the table's path"
            />
          </Field>
        </div>
      )}
      {!current && (
        <Field label="Profile" hint="Under every profile, a new plan is made only when you ask for one.">
          <select name="profile">
            <option value="observe">observe: run nothing unasked</option>
            <option value="olap">olap: run the writers' pending plans at once</option>
            <option value="etl">etl: run the writers' pending plans at once</option>
          </select>
        </Field>
      )}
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
    profile: textOf(form, 'profile') ?? 'observe',
    lock: declaredLock(form),
    writer: { timezone: textOf(form, 'timezone'), index: textOf(form, 'index') },
  };
}

function declaredLock(form: FormData): Lock | null {
  const provider = textOf(form, 'provider');
  if (provider === 'filesystem') return { provider, path: textOf(form, 'lockPath') };
  if (provider === 'zookeeper')
    return { provider, servers: textOf(form, 'servers') ?? '', path: textOf(form, 'lockPath') };
  return provider === 'none' || provider === 'storage' ? { provider } : null;
}
