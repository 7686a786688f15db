import type { Lock } from '@laketender/contracts/tables';
import type { ReactNode } from 'react';
import { Field } from '../components/field.tsx';

const HINTS: Record<Lock['provider'] | '', string> = {
  '': 'Laketender writes nothing to a table until you declare the lock that its writers use.',
  filesystem: "For writers that use Hudi's FileSystemBasedLockProvider.",
  storage: "For writers that use Hudi's StorageBasedLockProvider, on S3.",
  zookeeper: "For writers that use one of Hudi's ZooKeeper lock providers.",
  none: 'Only if no other process writes to this table while a job runs. If one does, rows can be lost.',
};

interface LockFieldsProps {
  lock: Lock | null | undefined;
  /** The label of the option that declares no lock. */
  blank?: string;
  onChange: (lock: Lock | undefined) => void;
}

export function LockFields({
  lock,
  blank = 'Not declared: observe only',
  onChange,
}: LockFieldsProps): ReactNode {
  return (
    <>
      <Field label="Writers' lock" hint={HINTS[lock?.provider ?? '']}>
        <select value={lock?.provider ?? ''} onChange={({ target }) => onChange(lockOf(target.value))}>
          <option value="">{blank}</option>
          <option value="filesystem">File-system lock</option>
          <option value="storage">Storage lock</option>
          <option value="zookeeper">ZooKeeper lock</option>
          <option value="none">None: nothing else writes here</option>
        </select>
      </Field>
      {lock?.provider === 'filesystem' && (
        <Field label="Lock folder" hint="The writers' hoodie.write.lock.filesystem.path, if they set it.">
          <input
            className="mono"
            placeholder="Hudi's default"
            defaultValue={lock.path}
            onChange={({ target }) => onChange({ ...lock, path: target.value.trim() || undefined })}
          />
        </Field>
      )}
      {lock?.provider === 'zookeeper' && (
        <div className="field-pair">
          <Field label="ZooKeeper servers" hint="HOST:PORT, with commas between them.">
            <input
              className="mono"
              required
              placeholder="zk1:2181,zk2:2181"
              defaultValue={lock.servers}
              onChange={({ target }) => onChange({ ...lock, servers: target.value.trim() })}
            />
          </Field>
          <Field label="ZooKeeper path" hint="The writers' base path and lock key, such as /hudi/trips.">
            <input
              className="mono"
              placeholder="From the table's path"
              defaultValue={lock.path}
              onChange={({ target }) => onChange({ ...lock, path: target.value.trim() || undefined })}
            />
          </Field>
        </div>
      )}
    </>
  );
}

function lockOf(provider: string): Lock | undefined {
  if (provider === 'zookeeper') return { provider, servers: '' };
  return provider === 'filesystem' || provider === 'storage' || provider === 'none'
    ? { provider }
    : undefined;
}
