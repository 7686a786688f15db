import type { ProfileContent, TablePolicy } from '@laketender/contracts/profiles';
import type { EffectiveSetting, Overrides } from '@laketender/contracts/settings';
import { FIELDS, formatSetting, formatWindow, valueIn, type SettingField } from './fields.ts';

export interface Difference {
  title: string;
  before: string;
  after: string;
}

export function profileDifferences(before: ProfileContent, after: ProfileContent): Difference[] {
  return [
    ...textDifference('Description', before.description, after.description),
    ...levelDifferences(before.settings, after.settings),
  ];
}

export function policyDifferences(before: TablePolicy, after: TablePolicy): Difference[] {
  return [...choiceDifferences(before, after), ...levelDifferences(before.overrides, after.overrides)];
}

/** Lists the differences in a table's profile and in its switches to other profiles by time of day. */
export function choiceDifferences(before: TablePolicy, after: TablePolicy): Difference[] {
  const switchesOf = ({ switches }: TablePolicy) =>
    switches.map(({ profile, window }) => `${profile} at ${formatWindow(window)}`).join('; ');
  return [
    ...textDifference('Profile', before.profile, after.profile),
    ...textDifference('Switches', switchesOf(before), switchesOf(after)),
  ];
}

export function effectiveValue(settings: EffectiveSetting[], key: string): unknown {
  return settings.find((each) => each.key === key)?.value;
}

/** Lists the differences between effective values, whether a default, a profile or an override sets them. */
export function effectiveDifferences(before: EffectiveSetting[], after: EffectiveSetting[]): Difference[] {
  return settingDifferences(({ key }) => [effectiveValue(before, key), effectiveValue(after, key)]);
}

export function textDifference(title: string, before: string, after: string): Difference[] {
  return before === after ? [] : [{ title, before: before || 'None', after: after || 'None' }];
}

function levelDifferences(before: Overrides, after: Overrides): Difference[] {
  return settingDifferences((field) => [valueIn(before, field), valueIn(after, field)]);
}

function settingDifferences(valuesOf: (field: SettingField) => [unknown, unknown]): Difference[] {
  return FIELDS.flatMap((field) => {
    const [before, after] = valuesOf(field);
    const shown = (value: unknown) => (value === undefined ? 'inherited' : formatSetting(field, value));
    return JSON.stringify(before) === JSON.stringify(after)
      ? []
      : [{ title: field.title, before: shown(before), after: shown(after) }];
  });
}
