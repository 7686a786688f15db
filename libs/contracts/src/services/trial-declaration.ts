import { GIB, SERVICE_DEFAULTS } from './defaults.ts';
import type { ServiceDeclaration, Setting, SettingsRule } from './setting.ts';
import {
  ANY_TEXT,
  COMPACTION_CHOICE,
  FILE_LAYOUT,
  MAX_BYTES,
  PARTITIONS,
  Z_ORDER_HAS_COLUMNS,
} from './shared-settings.ts';

/** A trial has the settings of the service that it tries, but flags only for a clustering's order. */
const TRIED_SETTINGS = {
  strategy: { ...withoutFlag(COMPACTION_CHOICE.strategy), onlyOf: 'compaction' },
  minLogBytes: { ...withoutFlag(COMPACTION_CHOICE.minLogBytes), onlyOf: 'compaction' },
  maxPartitions: { ...withoutFlag(COMPACTION_CHOICE.maxPartitions), onlyOf: 'compaction' },
  sortBy: { ...FILE_LAYOUT.sortBy, onlyOf: 'clustering' },
  layout: { ...FILE_LAYOUT.layout, onlyOf: 'clustering' },
  targetFileBytes: { ...withoutFlag(FILE_LAYOUT.targetFileBytes), onlyOf: 'clustering' },
  smallFileBytes: { ...withoutFlag(FILE_LAYOUT.smallFileBytes), onlyOf: 'clustering' },
} as const satisfies Record<string, Setting>;

export const TRIAL_DECLARATION = {
  engines: 'both',
  settings: {
    of: {
      kind: 'choice',
      options: { compaction: 'Compaction', clustering: 'Clustering' },
      default: 'compaction',
      flag: { usage: '--service <service>', help: 'what to try', default: 'compaction' },
      field: { label: 'Service to compare' },
    },
    ...TRIED_SETTINGS,
    maxBytes: {
      ...MAX_BYTES,
      flag: {
        usage: '--max-size <size>',
        help: `how much to copy, for each engine (default: ${SERVICE_DEFAULTS.trialBytes / GIB}GB)`,
      },
      field: { label: 'Read at most' },
    },
    partitions: PARTITIONS,
    scratch: {
      ...ANY_TEXT,
      isLocal: true,
      flag: {
        usage: '--scratch <folder>',
        help: "where the copies go, under a path that Spark's executors see too (default: TMPDIR)",
      },
    },
  },
  rules: [
    Z_ORDER_HAS_COLUMNS,
    ...Object.entries(TRIED_SETTINGS).map(([name, { onlyOf }]): SettingsRule => ({
      isMet: (settings) => settings.of === onlyOf || settings[name] === undefined,
      field: name,
      error: `is no setting of ${onlyOf === 'compaction' ? 'clustering' : 'compaction'}`,
      flagError: '--sort-by and --layout go with --service clustering',
    })),
  ],
} as const satisfies ServiceDeclaration;

function withoutFlag<S extends Setting>(setting: S): Omit<S, 'flag'> {
  const copy = { ...setting };
  delete copy.flag;
  return copy;
}
