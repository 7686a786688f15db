import { messageOf } from '@laketender/common/errors';
import {
  findLockProvider,
  parseLockSpec,
  SHARED_LOCKS,
  withLockFolder,
  type LockSpec,
} from '@laketender/locks/lock-spec';
import { LOCATION_FORMS } from '@laketender/storage/location';
import { InvalidArgumentError, type Command } from 'commander';
import { parseZone } from './value-parsers.ts';
import { withWriterFlags, type WriterFlags } from './writer-flags.ts';

export interface ChangeFlags extends WriterFlags {
  lock: string;
  lockPath?: string;
  dryRun?: boolean;
  json?: boolean;
}

export const TABLE_PATH = `the table: ${LOCATION_FORMS}`;
const LOCKS = `${SHARED_LOCKS.map(({ name, url }) => url?.syntax ?? name).join(', ')}, or none if nothing else writes to the table`;
/**
 * Matches Hudi's other lock providers, by short name or class, and any other URL. These are refused as
 * unsupported, and not reported as typing mistakes.
 */
const OTHER_PROVIDER = /^(dynamo|hive|hms|in-?process|noop)|LockProvider$|^[\w-]+:\/\//i;

/** The flags of every command that changes an existing table. */
export function withChangeOptions(
  command: Command,
  { needsLock = true }: { needsLock?: boolean } = {},
): Command {
  command
    .option('--lock <provider>', `${needsLock ? 'required; ' : ''}the writers' lock: ${LOCKS}`, parseLock)
    .hook('preAction', () => {
      if (needsLock && command.opts().lock === undefined)
        command.error(
          `error: required option '--lock <provider>' not specified. It is the writers' lock: ${LOCKS}.`,
        );
    })
    .option('--lock-path <folder>', "the writers' hoodie.write.lock.filesystem.path, if they set one")
    .option('--dry-run', 'show the plan, and write nothing')
    .option(
      '--timezone <zone>',
      "the writers' time zone, for a LOCAL timeline; inferred where possible",
      parseZone,
    );
  return withWriterFlags(command).option('--json', 'print one JSON document');
}

export function lockSpecOf({ lock, lockPath }: ChangeFlags, command: Command): LockSpec {
  if (lockPath === undefined) return parseLockSpec(lock);
  if (!findLockProvider(lock)?.file?.folderField)
    command.error('error: --lock-path goes with --lock filesystem');
  return withLockFolder(parseLockSpec(lock), lockPath);
}

function parseLock(text: string): string {
  const isKnownUrl = SHARED_LOCKS.some(({ url }) => url && text.startsWith(url.scheme));
  try {
    if (isKnownUrl || !OTHER_PROVIDER.test(text)) parseLockSpec(text);
    return text;
  } catch (error) {
    throw new InvalidArgumentError(isKnownUrl ? messageOf(error) : `Give ${LOCKS}.`);
  }
}
