import type { Finding } from '@laketender/contracts/decisions';
import type { Circumstances } from '@laketender/contracts/doctor';
import type { DoctorRule } from '@laketender/contracts/doctor-rules';
import { SCHEDULED_SERVICES, type ScheduledService } from '@laketender/contracts/facts';
import { OBSERVE, type TablePolicy } from '@laketender/contracts/profiles';
import type { Overrides, Settings } from '@laketender/contracts/settings';
import type { Writer } from '@laketender/contracts/writers';
import { BUILT_IN_PROFILES } from './profiles/built-in.ts';
import { resolveSettings } from './profiles/resolve.ts';
import type { Situation } from './situation.ts';

// What a table's profile means for the doctor, and what the doctor's findings mean for its services.

const PROPERTIES_GRACE_MS = 30_000;

/** The services that a critical finding of each rule stops. */
const STOPPED_BY: Partial<Record<string, readonly ScheduledService[]>> = {
  'bad-properties': SCHEDULED_SERVICES,
  'version-trouble': SCHEDULED_SERVICES,
  'lock-unsafe': SCHEDULED_SERVICES,
  'unreadable-instant': SCHEDULED_SERVICES,
  'damaged-file': SCHEDULED_SERVICES,
  'metadata-drift': SCHEDULED_SERVICES,
  'rows-changed': ['cleaning', 'archival'],
  'unsafe-plan': ['compaction', 'clustering', 'cleaning'],
  'replaced-files-remain': ['compaction', 'clustering'],
} satisfies Partial<Record<DoctorRule, readonly ScheduledService[]>>;

/** Maps a doctor's rule to its service. A profile that runs the service decides for itself when it is due. */
const SERVICE_OF_RULE: Partial<Record<string, 'compaction' | 'clustering' | 'cleaning'>> = {
  'compaction-overdue': 'compaction',
  'bad-layout': 'clustering',
  'cleaner-behind': 'cleaning',
} satisfies Partial<Record<DoctorRule, ScheduledService>>;

/** What the server knows of a table beyond its storage, which the doctor's checks take into account. */
export interface DoctorSettings {
  now: number;
  policy: TablePolicy;
  profiles: Map<string, Overrides>;
  writer: Writer;
  managedSince: number;
  checkpoints: Circumstances['checkpoints'];
  savedProperties: string | undefined;
  hasMasks?: boolean;
}

/**
 * Builds the doctor's input from the table's settings. If the profile does not clean or archive, those limits
 * are left out, and the doctor infers the policy of whoever does.
 */
export function circumstancesOf(table: DoctorSettings): Circumstances {
  const { writer, managedSince, checkpoints, savedProperties } = table;
  const { cleaning, archival, clustering } = settingsIn(table);
  const { keepCommits, keepHours } = cleaning;
  return {
    declaredAt: managedSince,
    timezone: writer.timezone,
    writer,
    checkpoints,
    savedProperties,
    ...(cleaning.enabled && { keepCommits }),
    ...(cleaning.enabled && keepHours > 0 && { keepHours, longestQueryHours: keepHours }),
    ...(archival.enabled && { keepMax: Math.max(archival.keepMax, keepCommits + 2) }),
    targetFileBytes: clustering.targetFileBytes,
    propertiesGraceMs: PROPERTIES_GRACE_MS,
    ...(table.hasMasks && { hasMasks: true }),
  };
}

/** Drops the non-critical findings that only say that a service is due, if the profile runs that service. */
export function withoutDueFindings(findings: Finding[], table: DoctorSettings): Finding[] {
  const settings = settingsIn(table);
  return findings.filter(({ rule, severity }) => {
    const service = SERVICE_OF_RULE[rule];
    return !service || severity === 'critical' || !settings[service].enabled;
  });
}

/** The finding that keeps the scheduler from running this service. */
export function blockingFindingOf(
  { doctorFindings, settings }: Situation,
  service: ScheduledService,
): Finding | undefined {
  const goesByTime =
    service === 'expiry' || (settings.cleaning.keepHours > 0 && ['cleaning', 'archival'].includes(service));
  return doctorFindings.find(({ rule, severity }) =>
    rule === 'clock-skew' ? goesByTime : severity === 'critical' && STOPPED_BY[rule]?.includes(service),
  );
}

function settingsIn({ policy, profiles, now }: DoctorSettings): Settings {
  return resolveSettings(policy, (name) => profiles.get(name) ?? BUILT_IN_PROFILES[OBSERVE]!.settings, now)
    .settings;
}
