import { settingsSchema, type Overrides, type Settings, type Window } from '@laketender/contracts/settings';
import { z } from 'zod';
import { formatBytes, formatCount } from '../format.ts';

type SettingName = { [S in keyof Settings]: keyof Settings[S] }[keyof Settings];

export interface SettingField {
  /** Such as `compaction.deltaCommits`. */
  key: string;
  section: keyof Settings;
  name: string;
  label: string;
  /** The label with its section's title in front, for use outside that section. */
  title: string;
  description: string | undefined;
  kind: 'flag' | 'choice' | 'number' | 'columns' | 'windows';
  choices: string[];
  unit: Unit | undefined;
  /** The value that means "none" for this setting, or undefined if it has no such value. */
  none: null | [] | undefined;
}

type Unit = 'bytes' | 'min' | 'h' | 'days' | '%';

const SECTION_TITLES: Record<keyof Settings, string> = {
  compaction: 'Compaction',
  clustering: 'Clustering',
  cleaning: 'Cleaning',
  archival: 'Archival',
  rollback: 'Rollback',
  metadata: 'Metadata table',
  expiry: 'Partition expiry',
  scheduling: 'Scheduling',
};

const WORDS: Record<SettingName, [label: string, unit?: Unit]> = {
  enabled: ['Runs automatically'],
  planner: ['Planned by'],
  deltaCommits: ['Delta commits'],
  logAgeMinutes: ['Log age', 'min'],
  logPercent: ['Log share', '%'],
  strategy: ['Strategy'],
  maxBytes: ['Limit for a run', 'bytes'],
  minSmallFiles: ['Small files'],
  targetFileBytes: ['Target file size', 'bytes'],
  quietMinutes: ['Time since the last write', 'min'],
  sortBy: ['Sort by'],
  layout: ['Layout'],
  keepCommits: ['Commits to keep'],
  keepHours: ['Hours to keep', 'h'],
  everyMinutes: ['Interval', 'min'],
  keepMin: ['Min commits'],
  keepMax: ['Max commits'],
  olderThanDays: ['Older than', 'days'],
  by: ['Measure age by'],
  priority: ['Priority'],
  windows: ['Windows'],
  bytesPerDay: ['Limit for a day', 'bytes'],
  engine: ['Engine'],
  graceMinutes: ['Overdue after', 'min'],
  standBackMinutes: ['Pause after an external run', 'min'],
};

/** Every setting of `settingsSchema`, grouped by section, in the schema's order. */
export const SECTIONS: { title: string; fields: SettingField[] }[] = settingsSchema
  .keyof()
  .options.map((section) => ({
    title: SECTION_TITLES[section],
    fields: Object.entries<z.ZodType>(settingsSchema.shape[section].shape).map(([name, schema]) =>
      fieldOf(section, name as SettingName, schema),
    ),
  }));

export const FIELDS: SettingField[] = SECTIONS.flatMap(({ fields }) => fields);

export function valueIn(settings: Overrides, { section, name }: SettingField): unknown {
  const values: Record<string, unknown> | undefined = settings[section];
  return values?.[name];
}

/**
 * Returns a copy of `settings` with one value set. `undefined` removes the value, so that it is inherited.
 */
export function withValue(settings: Overrides, { section, name }: SettingField, value: unknown): Overrides {
  const values = Object.entries({ ...settings[section], [name]: value }).filter(([, v]) => v !== undefined);
  const sections = Object.entries({ ...settings, [section]: Object.fromEntries(values) });
  return Object.fromEntries(sections.filter(([, each]) => Object.keys(each).length > 0));
}

export function formatSetting({ kind, unit }: SettingField, value: unknown): string {
  if (typeof value === 'boolean') return value ? 'On' : 'Off';
  if (typeof value === 'string') return value;
  if (typeof value === 'number') {
    if (unit === 'bytes') return formatBytes(value);
    if (unit === 'min' && value >= 120 && value % 60 === 0) return `${formatCount(value / 60)} h`;
    return formatCount(value) + (unit === undefined ? '' : unit === '%' ? unit : ` ${unit}`);
  }
  if (kind === 'windows') return (value as Window[]).map(formatWindow).join('; ') || 'Always';
  return (Array.isArray(value) && value.join(', ')) || 'None';
}

export function formatWindow({ from, to, days, timezone }: Window): string {
  return `${from}–${to} ${timezone}${days ? ` on ${days.join(', ')}` : ''}`;
}

function fieldOf(section: keyof Settings, name: SettingName, schema: z.ZodType): SettingField {
  const inner = schema instanceof z.ZodNullable ? (schema.unwrap() as z.ZodType) : schema;
  const [label, unit] = WORDS[name];
  return {
    key: `${section}.${name}`,
    section,
    name,
    label,
    title: `${SECTION_TITLES[section]}: ${label}`,
    description: (schema.description ?? inner.description)?.replace(/`(.*?)`/g, '“$1”'),
    kind: kindOf(inner),
    choices: inner instanceof z.ZodEnum ? inner.options.map(String) : [],
    unit,
    none: inner !== schema ? null : inner instanceof z.ZodArray ? [] : undefined,
  };
}

function kindOf(schema: z.ZodType): SettingField['kind'] {
  if (schema instanceof z.ZodBoolean) return 'flag';
  if (schema instanceof z.ZodEnum) return 'choice';
  if (schema instanceof z.ZodArray) return schema.element instanceof z.ZodObject ? 'windows' : 'columns';
  return 'number';
}
