import { LOCK_PREFIX, PROVIDER_PACKAGE, PROVIDER_SETTING } from '../../hudi-settings.ts';
import type { CheckedWriter, LockMismatch, LockProvider } from '../../provider.ts';
import { FLINK_FOLDER, HUDI_FOLDER, HUDI_LOCK, schema, type FilesystemLockSpec } from './spec.ts';

const FOLDER_SETTING = `${LOCK_PREFIX}filesystem.path`;
const EXPIRY_SETTING = `${LOCK_PREFIX}filesystem.expire`;

/** Hudi's `FileSystemBasedLockProvider`: a file in the table, or in a folder that the writers name. */
export const filesystemLock: LockProvider<typeof schema> = {
  name: 'filesystem',
  schema,
  url: null,
  form: {
    label: 'File-system lock',
    hint: "For writers that use Hudi's FileSystemBasedLockProvider.",
    fields: [
      {
        name: 'path',
        label: 'Lock folder',
        hint: `The writers' ${FOLDER_SETTING}, if they set it.`,
        placeholder: "Hudi's default",
        isRequired: false,
      },
    ],
  },
  file: {
    path: HUDI_LOCK,
    folderField: 'path',
    refusalOn: (storage) =>
      `Hudi's file system lock does not work on ${storage}. Declare the lock that the writers use, such as ` +
      'storage, zookeeper, dynamodb, or a file system lock in a folder that they and we share.',
  },
  writers: {
    settings: ({ path }, { isFlink }) => ({
      [PROVIDER_SETTING]: `${PROVIDER_PACKAGE}.FileSystemBasedLockProvider`,
      ...(path !== undefined && { [FOLDER_SETTING]: path }),
      // In minutes. Without an expiry, the lock file of a killed job blocks its restart. Flink's own default
      // lock expires after 1 minute.
      [EXPIRY_SETTING]: isFlink ? '1' : '5',
    }),
    notes: () => [],
    check: checkWriter,
    coversFlinksDefault: (spec, tablePath) =>
      locksIn(`${tablePath}/${FLINK_FOLDER}`, spec, { tablePath, isFlink: true }),
    waitsInAttempt: false,
    isDeletedOnTimeout: true,
  },
  serversOf: () => [],
  load: () => import('#node/providers/filesystem/open'),
};

function checkWriter(spec: FilesystemLockSpec, writer: CheckedWriter): LockMismatch[] {
  const { settings, tablePath, isFlink } = writer;
  const defaultFolder = `${tablePath}/${HUDI_FOLDER}`;
  if (!locksIn(settings.get(FOLDER_SETTING) || defaultFolder, spec, writer))
    return [{ setting: FOLDER_SETTING, wanted: spec.path ?? defaultFolder }];
  if (Number(settings.get(EXPIRY_SETTING)) > 0) return [];
  const summary = 'The lock file of a job that is killed never expires, and blocks its restart.';
  return [{ setting: EXPIRY_SETTING, summary, severity: isFlink ? 'error' : 'warning' }];
}

/** Whether we take the lock file in a folder. Unless one is declared, we take Flink's as well as Hudi's. */
function locksIn(
  folder: string,
  { path }: FilesystemLockSpec,
  { tablePath, isFlink }: Omit<CheckedWriter, 'settings'>,
): boolean {
  const defaults = isFlink ? [HUDI_FOLDER, FLINK_FOLDER] : [HUDI_FOLDER];
  const ours = path === undefined ? defaults.map((each) => `${tablePath}/${each}`) : [path];
  return ours.map(plainFolder).includes(plainFolder(folder));
}

function plainFolder(path: string): string {
  return path.replace(/^file:\/*/, '/').replace(/(?<!\/)\/+$/, '');
}
