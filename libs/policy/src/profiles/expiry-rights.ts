import type { TablePolicy } from '@laketender/contracts/profiles';
import type { Overrides, Settings } from '@laketender/contracts/settings';
import { layered, nested, profilesOf, type ProfileSettings } from './resolve.ts';

type Expiry = Settings['expiry'];

// Changing a setting needs the same role as the work that it causes, and only admins may run `expiry`.

function expiryOf(settings: Overrides, overrides?: Overrides): Expiry {
  return nested(layered('', settings, overrides)).expiry;
}

/** Whether the table could lose a partition under `after` that it would have kept under `before`. */
export function expiresMore(
  before: TablePolicy | undefined,
  after: TablePolicy,
  settingsOf: ProfileSettings,
): boolean {
  const expiriesOf = (policy: TablePolicy): Expiry[] =>
    profilesOf(policy).map((name) => expiryOf(settingsOf(name), policy.overrides));
  const earlier = before ? expiriesOf(before) : [];
  return expiriesOf(after).some(
    ({ olderThanDays: days, by }) =>
      days !== null && !earlier.some((each) => each.by === by && (each.olderThanDays ?? Infinity) <= days),
  );
}

/**
 * Like `expiresMore`, for any table that uses the profile. A table can take `olderThanDays` from its own
 * overrides and `by` from the profile, so any change of `by` counts.
 */
export function profileExpiresMore(before: Overrides, after: Overrides): boolean {
  const [old, now] = [expiryOf(before), expiryOf(after)];
  return old.by !== now.by || (now.olderThanDays ?? Infinity) < (old.olderThanDays ?? Infinity);
}
