import { isTimeZone, RefusedError, type LockSpec } from '@laketender/table-format';
import { InvalidArgumentError, type Command } from 'commander';

export interface ChangeFlags {
  lock: string;
  lockPath?: string;
  dryRun?: boolean;
  timezone?: string;
  index?: string;
  json?: boolean;
}

/** The flags of every command that changes an existing table. */
export function withChangeOptions(command: Command): Command {
  return command
    .requiredOption(
      '--lock <provider>',
      "the writers' lock: filesystem, or none if nothing else writes to the table",
      parseLock,
    )
    .option('--lock-path <folder>', "the writers' hoodie.write.lock.filesystem.path, if they set one")
    .option('--dry-run', 'show the plan, and write nothing')
    .option(
      '--timezone <zone>',
      "the writers' time zone, for a LOCAL timeline; inferred where possible",
      parseZone,
    )
    .option('--index <type>', "the writers' hoodie.index.type")
    .option('--json', 'print one JSON document');
}

export function lockSpecOf({ lock, lockPath }: ChangeFlags, command: Command): LockSpec {
  if (lock === 'filesystem') return { provider: lock, ...(lockPath !== undefined && { path: lockPath }) };
  if (lockPath !== undefined) command.error('error: --lock-path goes with --lock filesystem');
  if (lock === 'none') return { provider: lock };
  throw new RefusedError(
    `The lock provider ${lock.replace(/:.*/, '')} is not supported (supported: filesystem, none).`,
  );
}

function parseLock(text: string): string {
  if (/^(none|filesystem|storage|zookeeper:\/\/.+)$/.test(text)) return text;
  throw new InvalidArgumentError('Give filesystem, or none if nothing else writes to the table.');
}

function parseZone(text: string): string {
  if (isTimeZone(text)) return text;
  throw new InvalidArgumentError('Give a name such as UTC or Europe/Berlin, or an offset such as +05:30.');
}
