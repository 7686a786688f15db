import type { TablePolicy } from '@laketender/contracts/profiles';
import type { EffectiveSetting, Overrides, Settings } from '@laketender/contracts/settings';
import { DEFAULTS } from './built-in.ts';
import { isOpen, nextChange } from './windows.ts';

export type ProfileSettings = (name: string) => Overrides;

export interface Resolved {
  /** The name of the profile in force. */
  profile: string;
  settings: Settings;
  sources: EffectiveSetting[];
  /** The next time at which a scheduled switch may put another profile in force. */
  until: number;
}

/**
 * Settings for which the largest value among a table's profiles wins, so that a daytime profile does not
 * clean away what the night profile still needs.
 */
const LONGEST_WINS = ['cleaning.keepCommits', 'cleaning.keepHours'];

/** Each setting is the table's override, or else that of the profile in force, or else the default. */
export function resolveSettings(policy: TablePolicy, settingsOf: ProfileSettings, now: number): Resolved {
  const { overrides, switches } = policy;
  const profile = switches.find(({ window }) => isOpen(window, now))?.profile ?? policy.profile;
  const others = profilesOf(policy).map((name) => layered(name, settingsOf(name), overrides));
  const sources = layered(profile, settingsOf(profile), overrides).map((own, position) =>
    LONGEST_WINS.includes(own.key)
      ? others
          .map((other) => other[position]!)
          .reduce((a, b) => (Number(b.value) > Number(a.value) ? b : a), own)
      : own,
  );
  return {
    profile,
    sources,
    settings: nested(sources),
    until: nextChange(
      switches.map(({ window }) => window),
      now,
    ),
  };
}

export function profilesOf({ profile, switches }: TablePolicy): string[] {
  return [...new Set([profile, ...switches.map((each) => each.profile)])];
}

export function layered(profile: string, settings: Overrides, overrides: Overrides = {}): EffectiveSetting[] {
  return Object.entries(DEFAULTS).flatMap(([section, defaults]) =>
    Object.entries<unknown>(defaults).map(([name, fallback]): EffectiveSetting => {
      const key = `${section}.${name}`;
      const [overridden, profiled] = [overrides, settings].map(
        (level: Record<string, Record<string, unknown> | undefined>) => level[section]?.[name],
      );
      if (overridden !== undefined) return { key, value: overridden, source: 'override', profile: null };
      if (profiled !== undefined) return { key, value: profiled, source: 'profile', profile };
      return { key, value: fallback, source: 'default', profile: null };
    }),
  );
}

/**
 * Returns a message if the combined defaults, profile and overrides contradict one another, which can happen
 * even if each is valid by itself.
 */
export function contradictionIn(settings: Overrides, overrides?: Overrides): string | undefined {
  const { archival, clustering } = nested(layered('', settings, overrides));
  if (archival.keepMin >= archival.keepMax) {
    return `archival.keepMax (${archival.keepMax}) must be above archival.keepMin (${archival.keepMin})`;
  }
  return new Set(clustering.sortBy).size < clustering.sortBy.length
    ? 'clustering.sortBy must name each column once'
    : undefined;
}

export function nested(sources: EffectiveSetting[]): Settings {
  const sections: Record<string, Record<string, unknown>> = {};
  for (const { key, value } of sources) {
    const [section = '', name = ''] = key.split('.');
    (sections[section] ??= {})[name] = value;
  }
  return sections as Settings;
}
