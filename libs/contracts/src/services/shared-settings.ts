import { MIB, SERVICE_DEFAULTS } from './defaults.ts';
import type { Setting, SettingsRule } from './setting.ts';

// The settings and rules that several services have.

export const FORCE_NEEDS_ADMIN = 'Forcing a service overrides its safety checks';
export const ANY_TEXT = { kind: 'text', maxLength: Infinity } as const;
export const HOURS = { kind: 'amount', max: 100_000 } as const;

export const PENDING_ONLY = {
  kind: 'switch',
  default: false,
  description: 'Run the pending plans, and make no new one.',
  flag: { usage: '--pending-only', help: 'run the pending plans, and make none' },
  field: { label: 'Only run the plans that are pending' },
} as const satisfies Setting;

export const PARTITIONS = {
  kind: 'partitions',
  description: 'Only these, as paths below the table.',
  flag: { usage: '--partition <path>', help: 'only this partition; can be repeated' },
  field: { label: 'Partitions', placeholder: 'All', hint: 'One path a line.' },
} as const satisfies Setting;

export const MAX_BYTES = {
  kind: 'size',
  min: 1,
  description: 'How much the new plan may read.',
} as const satisfies Setting;

export const KEEP_FROM = {
  kind: 'instant',
  description: "Also keep all from this instant on, such as a consumer's checkpoint.",
  field: { label: 'Also keep from the instant' },
} as const satisfies Setting;

export const DESPITE_FLINK = {
  kind: 'switch',
  adminOnly: FORCE_NEEDS_ADMIN,
  description: 'Also a table that Flink writes. It needs the role admin.',
  field: { label: 'Also on a table that Flink writes, which is otherwise refused' },
} as const satisfies Setting;

/** Which file groups a compaction takes. */
export const COMPACTION_CHOICE = {
  strategy: {
    kind: 'choice',
    options: {
      'log-size': 'The largest logs',
      'log-ratio': 'The largest share of logs',
      'newest-partitions': 'The newest partitions',
      'oldest-partitions': 'The oldest partitions',
    },
    description: 'Which file groups come first.',
    flag: { usage: '--strategy <strategy>', help: 'which file groups come first', default: 'log-size' },
    field: { label: 'Start with' },
  },
  minLogBytes: {
    kind: 'size',
    min: 0,
    description: 'Leave out file groups with less in their logs.',
    flag: { usage: '--min-log-size <size>', help: 'leave out file groups with less in their logs' },
    field: { label: 'Logs of at least', placeholder: 'Any size' },
  },
  maxPartitions: {
    kind: 'count',
    min: 1,
    description: 'Only the first partitions, in the order of the strategy.',
    flag: {
      usage: '--max-partitions <count>',
      help: 'only the first partitions, in the order of the strategy',
    },
    field: { label: 'Max partitions', placeholder: 'No limit' },
  },
} as const satisfies Record<string, Setting>;

/** How a clustering lays its files out. */
export const FILE_LAYOUT = {
  sortBy: {
    kind: 'columns',
    flag: { usage: '--sort-by <columns>', help: 'columns to sort by, with commas between them' },
    field: { label: 'Sort by', placeholder: 'No sorting', hint: 'Columns, with commas between them.' },
  },
  layout: {
    kind: 'choice',
    options: { linear: 'Linear', zorder: 'Z-order' },
    flag: { usage: '--layout <layout>', help: 'how to sort by several columns' },
    field: { label: 'Layout' },
  },
  targetFileBytes: {
    kind: 'size',
    min: 1,
    flag: {
      usage: '--target-size <size>',
      help: `the size of the new files (default: ${SERVICE_DEFAULTS.targetFileBytes / MIB}MB)`,
    },
    field: { label: 'Target file size', placeholder: `${SERVICE_DEFAULTS.targetFileBytes / MIB}` },
  },
  smallFileBytes: {
    kind: 'size',
    min: 1,
    description: 'A file slice below this size is small.',
    flag: {
      usage: '--small-file-size <size>',
      help: 'a file below this is small (default: half the target)',
    },
    field: { label: 'A file is small below', placeholder: 'Half the target' },
  },
} as const satisfies Record<string, Setting>;

export const Z_ORDER_HAS_COLUMNS: SettingsRule = {
  isMet: ({ layout, sortBy, pendingOnly }) =>
    layout !== 'zorder' || sortBy !== undefined || pendingOnly === true,
  field: 'sortBy',
  error: 'a Z-order needs the columns to sort by',
};

/** Once the active timeline has more than `keepMax` writes, it is cut to `keepMin`. */
export const TIMELINE_BOUNDS = {
  keepMin: {
    kind: 'count',
    min: 2,
    description: 'How many writes stay on the active timeline.',
    flag: {
      usage: '--keep-min <count>',
      help: `the writes that stay on the timeline (default: ${SERVICE_DEFAULTS.keepMin})`,
    },
    field: { label: 'Min commits', placeholder: `${SERVICE_DEFAULTS.keepMin}` },
  },
  keepMax: {
    kind: 'count',
    min: 2,
    description: 'Nothing is archived until there are more writes than this.',
    flag: {
      usage: '--keep-max <count>',
      help: `archive only above so many writes (default: ${SERVICE_DEFAULTS.keepSlack} more)`,
    },
    field: { label: 'Max commits', placeholder: `Min commits + ${SERVICE_DEFAULTS.keepSlack}` },
  },
} as const satisfies Record<string, Setting>;

export const BOUNDS_ARE_ORDERED: SettingsRule = {
  isMet: ({ keepMin = 0, keepMax = Infinity }) => Number(keepMin) <= Number(keepMax),
  field: 'keepMax',
  error: 'must be at least keepMin',
  flagError: '--keep-max must not be below --keep-min',
};
