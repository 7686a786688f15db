import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, NotATableError } from '@laketender/common/errors';
import type { StorageProvider } from '../provider.ts';
import { schemeOf } from '../scheme.ts';
import { networkMountOf } from './file-calls.ts';
import { LocalStorage } from './local-storage.ts';
import { refuseForeignTable } from './ownership.ts';

/** A local disk, or a network mount with hard links and atomic renames. */
export const localProvider: StorageProvider = {
  name: 'a local disk',
  schemes: ['file'],
  isLocal: true,
  locks: ['filesystem'],
  fields: [],
  normalize: (location) => resolve(schemeOf(location) === undefined ? location : folderOfUrl(location)),
  open: (folder) => new LocalStorage(folder),
  failureDomainOf(folder) {
    const mount = networkMountOf(folder);
    return mount && `The mount ${mount}`;
  },
  hadoop: {
    // Without a scheme, Hadoop would look for the folder on the cluster's own file system.
    urlOf: (folder) => `file://${folder}`,
    spellingsOf: (folder) => [folder, `file:${folder}`, `file://${folder}`],
    // Hadoop writes a `file:` URL with nothing escaped, while other tools escape it.
    locationsOf: (basePath) =>
      /^file:/i.test(basePath) ? [basePath, basePath.replace(/^file:(\/\/(localhost)?(?=\/))?/i, '')] : [],
    settings: () => Promise.resolve({}),
    classes: {},
    checkWritable: refuseForeignTable,
  },
};

function folderOfUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch (error) {
    throw new NotATableError(`${url} is not a valid file URL: ${messageOf(error)}`, { cause: error });
  }
}
