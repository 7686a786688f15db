import type { Overrides, Settings, TablePolicy } from '@laketender/contracts';
import { layered, nested, profilesOf, type ProfileSettings } from './resolve.ts';

type Expiry = Settings['expiry'];

// A setting needs the role of the work that it causes, and the job `expiry` is for admins.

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

/** The same for any table with this profile, which can take the days from its own overrides and `by` from here. */
export function profileExpiresMore(before: Overrides, after: Overrides): boolean {
  const [old, now] = [expiryOf(before), expiryOf(after)];
  return old.by !== now.by || (now.olderThanDays ?? Infinity) < (old.olderThanDays ?? Infinity);
}
