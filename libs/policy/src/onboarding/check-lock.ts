import type { Lock, SettingProblem } from '@laketender/contracts';
import { LOCK, lockSettingsOf, type SharedLock } from './writer-settings.ts';

export type Pasted = ReadonlyMap<string, string>;

const PROVIDER = `${LOCK}provider`;

export function mismatch(pasted: Pasted, setting: string, wanted: string, summary: string): SettingProblem {
  return {
    severity: 'error',
    setting,
    found: pasted.get(setting) ?? null,
    summary,
    fix: `Set ${setting}=${wanted}`,
  };
}

export function lockProblems(pasted: Pasted, lock: Lock | null, tablePath: string): SettingProblem[] {
  if (lock === null || lock.provider === 'none') {
    const summary = lock
      ? 'The lock "none" says that nothing else writes to the table, and this is a writer.'
      : 'The table has no declared lock.';
    return [
      {
        ...mismatch(pasted, PROVIDER, '', summary),
        fix: "Declare the writers' lock on the table, and check again.",
      },
    ];
  }
  const wanted = lockSettingsOf(lock);
  const differs = (setting: string, value = wanted[setting] ?? ''): SettingProblem =>
    mismatch(
      pasted,
      setting,
      value,
      'The writer would take another lock than we do, so neither would wait for the other.',
    );
  if (pasted.get(PROVIDER) !== wanted[PROVIDER]) return [differs(PROVIDER)];
  if (lock.provider === 'filesystem') {
    const [setting, ours] = [`${LOCK}filesystem.path`, lock.path ?? `${tablePath}/.hoodie`];
    return folderOf(pasted.get(setting) || `${tablePath}/.hoodie`) === folderOf(ours)
      ? []
      : [differs(setting, ours)];
  }
  return lock.provider === 'zookeeper'
    ? zooKeeperDifferences(pasted, lock).map((name) => differs(`${LOCK}zookeeper.${name}`))
    : [];
}

function zooKeeperDifferences(
  pasted: Pasted,
  { servers, path }: Extract<SharedLock, { provider: 'zookeeper' }>,
): string[] {
  const given = (name: string): string | undefined => pasted.get(`${LOCK}zookeeper.${name}`);
  const [, hosts = '', chroot = ''] = /^([^/]*)(.*)$/s.exec(given('url') ?? '') ?? [];
  // Any server of an ensemble leads to the same locks.
  const isShared = hosts
    .split(',')
    .map((host) => (host.includes(':') ? host : `${host}:${given('port') ?? 2181}`))
    .some((host) => servers.toLowerCase().split(',').includes(host.trim().toLowerCase()));
  if (!isShared || (path === undefined && chroot !== '')) return ['url'];
  if (path === undefined) return [];
  if (`${chroot}${given('base_path') ?? ''}` !== path.slice(0, path.lastIndexOf('/'))) return ['base_path'];
  return path.endsWith(`/${given('lock_key') ?? pasted.get('hoodie.table.name') ?? ''}`) ? [] : ['lock_key'];
}

function folderOf(path: string): string {
  return path.replace(/^file:\/*/, '/').replace(/(?<!\/)\/+$/, '');
}
