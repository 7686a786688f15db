import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import { isInstantTime } from '@laketender/table-format/timeline/instant-time';
import type { Retention } from './retention.ts';

export function checkSettings(settings: SettingsOf<'cleaning'>): void {
  const { keepCommits, keepHours, keepVersions, keepFrom, batchFiles } = settings;
  if (keepVersions !== undefined && (keepCommits ?? keepHours) !== undefined)
    throw new RefusedError('keepVersions goes with neither keepCommits nor keepHours.');
  if (keepFrom !== undefined && !isInstantTime(keepFrom))
    throw new RefusedError(
      `keepFrom must be an instant time, such as 20240131120000000, and not ${JSON.stringify(keepFrom)}.`,
    );
  for (const [name, value] of Object.entries({ keepCommits, keepVersions, batchFiles })) {
    if (value !== undefined && !(Number.isInteger(value) && value >= 1))
      throw new RefusedError(`${name} must be a whole number, at least 1, and not ${value}.`);
  }
  if (keepHours !== undefined && !(keepHours >= 0))
    throw new RefusedError(`keepHours must be at least 0, and not ${keepHours}.`);
}

/**
 * Builds the retention policy. If the writers' clock is in doubt, assumes the slower one, which keeps more.
 */
export function retentionOf(
  settings: SettingsOf<'cleaning'>,
  clock: TimelineClock,
  now = Date.now(),
): Retention {
  const { keepCommits: commits, keepHours: hours, keepVersions: versions, keepFrom: from } = settings;
  if (versions !== undefined) return { policy: 'KEEP_LATEST_FILE_VERSIONS', versions, from };
  if (hours === undefined)
    return { policy: 'KEEP_LATEST_COMMITS', commits: commits ?? SERVICE_DEFAULTS.keepCommits, from };
  // If summer time began within the retained hours, the oldest writes to keep have the earlier offset.
  const offset = Math.min(clock.offsetMs(now), clock.offsetMs(Math.max(0, now - hours * 3_600_000)));
  return { policy: 'KEEP_LATEST_BY_HOURS', hours, wallNow: now + offset, commits, from };
}
