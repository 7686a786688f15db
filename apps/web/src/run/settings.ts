import type { NewJob, NewJobBody, RequestFor, Service } from '@laketender/contracts/job-requests';
import { textOf } from '../components/field.tsx';
import { formatBytes } from '../format.ts';

const MIB = 1024 ** 2;

/**
 * The kind of input for a setting. `size` is typed in MiB. `columns` separates its items with commas, and
 * `lines` with line breaks, since a path can contain a comma.
 */
type Kind = 'count' | 'amount' | 'size' | 'text' | 'columns' | 'lines' | 'switch' | 'choice' | 'savepoint';

export interface Setting<Name = string> {
  name: Name;
  label: string;
  kind: Kind;
  /** Describes what applies if the field is left blank. */
  placeholder?: string;
  hint?: string;
  /** The label of each option of a `choice` setting. The first option is the default. */
  options?: Record<string, string>;
  required?: true;
}

const ENGINE = {
  name: 'engine',
  label: 'Engine',
  kind: 'choice',
  options: { auto: 'Auto: Spark only where needed', native: 'Native', spark: "Spark: Hudi's own code" },
} as const;
const PENDING_ONLY = {
  name: 'pendingOnly',
  label: 'Only run the plans that are pending',
  kind: 'switch',
} as const;
const PARTITIONS = {
  name: 'partitions',
  label: 'Partitions',
  kind: 'lines',
  placeholder: 'All',
  hint: 'One path a line.',
} as const;
const KEEP_FROM = { name: 'keepFrom', label: 'Also keep from the instant', kind: 'text' } as const;
const DESPITE_FLINK = {
  name: 'force',
  label: 'Also on a table that Flink writes, which is otherwise refused',
  kind: 'switch',
} as const;
const MAX_BYTES = { name: 'maxBytes', label: 'Read at most', kind: 'size', placeholder: 'No limit' } as const;
const COMPACTION = [
  {
    name: 'strategy',
    label: 'Start with',
    kind: 'choice',
    options: {
      'log-size': 'The largest logs',
      'log-ratio': 'The largest share of logs',
      'newest-partitions': 'The newest partitions',
      'oldest-partitions': 'The oldest partitions',
    },
  },
  { name: 'minLogBytes', label: 'Logs of at least', kind: 'size', placeholder: 'Any size' },
  { name: 'maxPartitions', label: 'Max partitions', kind: 'count', placeholder: 'No limit' },
] as const;
const CLUSTERING = [
  {
    name: 'sortBy',
    label: 'Sort by',
    kind: 'columns',
    placeholder: 'No sorting',
    hint: 'Columns, with commas between them.',
  },
  { name: 'layout', label: 'Layout', kind: 'choice', options: { linear: 'Linear', zorder: 'Z-order' } },
  { name: 'targetFileBytes', label: 'Target file size', kind: 'size', placeholder: '120' },
  { name: 'smallFileBytes', label: 'A file is small below', kind: 'size', placeholder: 'Half the target' },
] as const;
const TIMELINE_BOUNDS = [
  { name: 'keepMin', label: 'Min commits', kind: 'count', placeholder: '20' },
  { name: 'keepMax', label: 'Max commits', kind: 'count', placeholder: 'Min commits + 10' },
] as const;

const SETTINGS: { [S in Service]: Setting<keyof RequestFor<S>>[] } = {
  compaction: [...COMPACTION, MAX_BYTES, PARTITIONS, ENGINE, PENDING_ONLY],
  clustering: [
    ...CLUSTERING,
    { ...MAX_BYTES, placeholder: '8192' },
    { name: 'quietMinutes', label: 'Minutes since the last write', kind: 'amount', placeholder: 'Any' },
    ...[PARTITIONS, ENGINE, PENDING_ONLY, DESPITE_FLINK],
  ],
  cleaning: [
    { name: 'keepCommits', label: 'Commits to keep', kind: 'count', placeholder: '10' },
    { name: 'keepHours', label: 'Hours to keep', kind: 'amount' },
    {
      name: 'keepVersions',
      label: 'Versions of each file to keep',
      kind: 'count',
      placeholder: 'Replaces commits and hours',
    },
    KEEP_FROM,
    { name: 'batchFiles', label: 'Files in one clean', kind: 'count', placeholder: '10000' },
    ...[ENGINE, PENDING_ONLY],
  ],
  archival: [
    ...TIMELINE_BOUNDS,
    { name: 'keepHours', label: 'Hours to keep too', kind: 'amount', placeholder: 'None' },
    KEEP_FROM,
    ENGINE,
  ],
  metadata: [
    { name: 'compactAfter', label: 'Delta commits before a compaction', kind: 'count', placeholder: '10' },
    ...TIMELINE_BOUNDS,
    { name: 'force', label: 'Do it now, though it is not due', kind: 'switch' },
  ],
  expiry: [
    { name: 'olderThanDays', label: 'Older than (days)', kind: 'amount', required: true },
    {
      name: 'by',
      label: 'Age of',
      kind: 'choice',
      options: { 'last-write': "The partition's last write", 'partition-date': 'The date in its path' },
    },
    PARTITIONS,
    DESPITE_FLINK,
  ],
  rollback: [
    { name: 'instant', label: 'Instant', kind: 'text', placeholder: 'Every failed write' },
    ...[ENGINE, PENDING_ONLY],
    { name: 'force', label: "Also a write with no heartbeat, or one of Flink's", kind: 'switch' },
  ],
  savepoint: [
    { name: 'instant', label: 'Instant', kind: 'text', placeholder: 'The latest write' },
    { name: 'comment', label: 'Comment', kind: 'text' },
  ],
  'savepoint-deletion': [{ name: 'instant', label: 'Savepoint', kind: 'savepoint', required: true }],
  restore: [{ name: 'savepoint', label: 'Savepoint', kind: 'savepoint', required: true }, ENGINE],
  trial: [
    {
      name: 'of',
      label: 'Service to compare',
      kind: 'choice',
      options: { compaction: 'Compaction', clustering: 'Clustering' },
    },
    ...[...COMPACTION, ...CLUSTERING, { ...MAX_BYTES, placeholder: undefined }, PARTITIONS],
  ],
  repair: [{ name: 'rule', label: 'Rule', kind: 'text', required: true }, DESPITE_FLINK],
};

/** Returns a service's settings. A trial offers only those of the service that it tries. */
export function settingsToOffer(service: Service, tried: string): Setting[] {
  const foreign: readonly Setting[] =
    service !== 'trial' ? [] : tried === 'clustering' ? COMPACTION : CLUSTERING;
  const settings: Setting[] = SETTINGS[service];
  return settings.filter((setting) => !foreign.includes(setting));
}

/** Builds a job request from the form, without validating it: the server does that. */
export function requestOf(service: Service, form: FormData): NewJobBody {
  const values = SETTINGS[service].map((setting) => [
    setting.name,
    valueOf(setting, textOf(form, setting.name)),
  ]);
  return { service, ...Object.fromEntries(values) } as NewJobBody;
}

/** Describes each setting that is not at its default, such as "Commits to keep: 3". Leaves out the engine. */
export function describeSettings(request: NewJob): string[] {
  const values: Record<string, string | number | boolean | string[] | undefined> = request;
  const settings: Setting[] = SETTINGS[request.service];
  return settings.flatMap(({ name, label, kind, options = {} }) => {
    const value = values[name];
    if (name === 'engine' || value === undefined || value === false || value === Object.keys(options)[0])
      return [];
    if (value === true) return label;
    const text = Array.isArray(value) ? value.join(', ') : (options[value] ?? value);
    return `${label}: ${kind === 'size' ? formatBytes(Number(value)) : text}`;
  });
}

function valueOf({ kind }: Setting, text: string | undefined): unknown {
  if (text === undefined) return undefined;
  switch (kind) {
    case 'count':
    case 'amount':
      return Number(text);
    case 'size':
      return Math.round(Number(text) * MIB);
    case 'columns':
    case 'lines':
      return text
        .split(kind === 'columns' ? ',' : '\n')
        .map((item) => item.trim())
        .filter(Boolean);
    case 'switch':
      return true;
    default:
      return text;
  }
}
