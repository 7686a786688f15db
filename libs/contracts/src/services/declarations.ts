import { DOCTOR_RULES, type DoctorRule } from '../doctor-rules.ts';
import { GIB, MIB, SERVICE_DEFAULTS } from './defaults.ts';
import type { ServiceDeclaration, ValuesOf } from './setting.ts';
import {
  ANY_TEXT,
  BOUNDS_ARE_ORDERED,
  COMPACTION_CHOICE,
  DESPITE_FLINK,
  FILE_LAYOUT,
  FORCE_NEEDS_ADMIN,
  HOURS,
  KEEP_FROM,
  MAX_BYTES,
  PARTITIONS,
  PENDING_ONLY,
  TIMELINE_BOUNDS,
  Z_ORDER_HAS_COLUMNS,
} from './shared-settings.ts';
import { TRIAL_DECLARATION } from './trial-declaration.ts';

const RULE_OPTIONS = Object.fromEntries(DOCTOR_RULES.map((rule) => [rule, rule])) as Record<
  DoctorRule,
  string
>;

/**
 * Every table service, and its settings. The REST body, the command line's flags, the dashboard's form and the
 * type of the service's options all come from here.
 */
const DECLARATIONS = {
  compaction: {
    engines: 'either',
    rewrites: true,
    whyIdle: 'No file slice has logs to compact.',
    settings: {
      pendingOnly: PENDING_ONLY,
      ...COMPACTION_CHOICE,
      maxBytes: {
        ...MAX_BYTES,
        flag: { usage: '--max-size <size>', help: 'how much the new plan may read' },
        field: { label: 'Read at most', placeholder: 'No limit' },
      },
      partitions: PARTITIONS,
    },
  },

  clustering: {
    engines: 'either',
    rewrites: true,
    whyIdle: 'No partition has files to merge or sort.',
    settings: {
      ...FILE_LAYOUT,
      maxBytes: {
        ...MAX_BYTES,
        flag: {
          usage: '--max-size <size>',
          help: `how much the new plan may read (default: ${SERVICE_DEFAULTS.clusteringBytes / GIB}GB)`,
        },
        field: { label: 'Read at most', placeholder: `${SERVICE_DEFAULTS.clusteringBytes / MIB}` },
      },
      quietMinutes: {
        kind: 'amount',
        max: 5_000_000,
        description: 'Leave out partitions that were written to more recently.',
        flag: {
          usage: '--quiet-minutes <minutes>',
          help: 'leave out partitions written to more recently',
        },
        field: { label: 'Minutes since the last write', placeholder: 'Any' },
      },
      partitions: PARTITIONS,
      pendingOnly: PENDING_ONLY,
      force: { ...DESPITE_FLINK, flag: { usage: '--force', help: 'cluster a table that Flink writes' } },
    },
    rules: [{ ...Z_ORDER_HAS_COLUMNS, flagError: '--layout zorder needs --sort-by' }],
  },

  cleaning: {
    engines: 'either',
    whyIdle: 'The policy keeps every file.',
    settings: {
      keepCommits: {
        kind: 'count',
        min: 1,
        description: `${SERVICE_DEFAULTS.keepCommits}, if no policy is given. With \`keepHours\`, what either keeps stays.`,
        flag: {
          usage: '--keep-commits <count>',
          help: `keep what the last commits need (default: ${SERVICE_DEFAULTS.keepCommits})`,
          conflicts: ['keepHours', 'keepVersions'],
        },
        field: { label: 'Commits to keep', placeholder: `${SERVICE_DEFAULTS.keepCommits}` },
      },
      keepHours: {
        ...HOURS,
        flag: {
          usage: '--keep-hours <hours>',
          help: 'keep what the commits of the last hours need',
          conflicts: ['keepVersions'],
        },
        field: { label: 'Hours to keep' },
      },
      keepVersions: {
        kind: 'count',
        min: 1,
        flag: { usage: '--keep-versions <count>', help: 'keep the last slices of each file group' },
        field: { label: 'Versions of each file to keep', placeholder: 'Replaces commits and hours' },
      },
      keepFrom: {
        ...KEEP_FROM,
        flag: {
          usage: '--keep-from <instant>',
          help: 'also keep what a reader needs from this instant time on',
        },
      },
      batchFiles: {
        kind: 'count',
        min: 1,
        description: 'How many files one clean instant deletes.',
        flag: {
          usage: '--batch-files <count>',
          help: `how many files one clean instant deletes (default: ${SERVICE_DEFAULTS.batchFiles})`,
        },
        field: { label: 'Files in one clean', placeholder: `${SERVICE_DEFAULTS.batchFiles}` },
      },
      pendingOnly: PENDING_ONLY,
    },
    rules: [
      {
        isMet: ({ keepCommits, keepHours, keepVersions }) =>
          keepVersions === undefined || (keepCommits ?? keepHours) === undefined,
        error: 'keepVersions goes with neither keepCommits nor keepHours',
      },
    ],
  },

  archival: {
    engines: 'either',
    settings: {
      ...TIMELINE_BOUNDS,
      keepHours: {
        ...HOURS,
        description: 'Also keep the writes of so many hours.',
        flag: {
          usage: '--keep-hours <hours>',
          help: 'also keep the writes of so many hours, as the cleaner does',
          accepts: { kind: 'count', min: 1 },
        },
        field: { label: 'Hours to keep too', placeholder: 'None' },
      },
      keepFrom: KEEP_FROM,
    },
    rules: [BOUNDS_ARE_ORDERED],
  },

  rollback: {
    engines: 'either',
    whyIdle: 'No write has failed.',
    settings: {
      instant: {
        kind: 'instant',
        description: 'By default, every failed write whose heartbeat has expired.',
        flag: { usage: '[instant]', help: 'the time of the pending write, compaction or clustering' },
        field: { label: 'Instant', placeholder: 'Every failed write' },
      },
      pendingOnly: {
        ...PENDING_ONLY,
        flag: { usage: '--pending-only', help: 'finish the pending rollbacks, and plan none' },
      },
      force: {
        kind: 'switch',
        adminOnly: FORCE_NEEDS_ADMIN,
        description: "Also a write with no heartbeat, and one of Flink's. It needs the role admin.",
        flag: {
          usage: '--force',
          help: 'take a write without a heartbeat for failed, and one that Flink may still commit',
        },
        field: { label: "Also a write with no heartbeat, or one of Flink's" },
      },
    },
  },

  restore: {
    engines: 'either',
    adminOnly: 'A restore deletes committed writes',
    settings: {
      savepoint: {
        kind: 'savepoint',
        required: true,
        flag: { usage: '<savepoint>', help: 'the time of the savepointed commit' },
        field: { label: 'Savepoint' },
      },
      lastWrite: {
        kind: 'instant',
        description: 'As the dry run gives it. The job is skipped if the table has a later write.',
      },
      force: {
        kind: 'switch',
        isLocal: true,
        flag: {
          usage: '--force',
          help: 'take a write without a heartbeat for failed, and act on a table that Flink writes',
        },
      },
    },
    rules: [
      {
        isMet: ({ dryRun, lastWrite }) => dryRun === true || lastWrite !== undefined,
        field: 'lastWrite',
        error: 'a restore deletes writes for good, so name the newest that it may undo. A dry run gives it',
      },
    ],
  },

  expiry: {
    engines: 'native',
    adminOnly: 'Expiry drops whole partitions',
    whyIdle: 'No partition is that old.',
    settings: {
      olderThanDays: {
        kind: 'days',
        max: 100_000,
        required: true,
        description: 'Drop the partitions that are older.',
        flag: { usage: '--older-than-days <days>', help: 'the age at which a partition is dropped' },
        field: { label: 'Older than (days)' },
      },
      by: {
        kind: 'choice',
        options: { 'last-write': "The partition's last write", 'partition-date': 'The date in its path' },
        description: "The age of a partition's last write, which is the default, or of the date in its path.",
        flag: {
          usage: '--by <age>',
          help: "the age of a partition's last write (the default), or of the date in its path",
        },
        field: { label: 'Age of' },
      },
      partitions: PARTITIONS,
      force: {
        ...DESPITE_FLINK,
        flag: { usage: '--force', help: 'drop partitions of a table that Flink writes' },
      },
    },
  },

  metadata: {
    engines: 'native',
    settings: {
      compactAfter: {
        kind: 'count',
        min: 1,
        description: 'A compaction is due at so many delta commits.',
        flag: {
          usage: '--compact-after <count>',
          help: `the delta commits at which a compaction is due (default: ${SERVICE_DEFAULTS.compactAfter})`,
        },
        field: {
          label: 'Delta commits before a compaction',
          placeholder: `${SERVICE_DEFAULTS.compactAfter}`,
        },
      },
      // These bounds are the data table's. The metadata table keeps one write more.
      ...TIMELINE_BOUNDS,
      // Forcing this service only makes it run early, so that needs no admin.
      force: {
        kind: 'switch',
        description: 'Do it now, though the writers could, and though no compaction is due.',
        flag: { usage: '--force', help: 'do it now, though writers could and though it is not due' },
        field: { label: 'Do it now, though it is not due' },
      },
    },
    rules: [BOUNDS_ARE_ORDERED],
  },

  savepoint: {
    engines: 'native',
    settings: {
      instant: {
        kind: 'instant',
        description: 'By default, the latest completed write.',
        flag: { usage: '[instant]', help: 'a completed write (default: the latest)', accepts: ANY_TEXT },
        field: { label: 'Instant', placeholder: 'The latest write' },
      },
      comment: {
        kind: 'text',
        maxLength: 1000,
        flag: { usage: '--comment <text>', help: 'what the savepoint is for' },
        field: { label: 'Comment' },
      },
    },
  },

  'savepoint-deletion': {
    engines: 'native',
    adminOnly: 'Deleting a savepoint gives its files up to the cleaner',
    settings: {
      instant: {
        kind: 'savepoint',
        required: true,
        flag: { usage: '<instant>', help: "the savepoint's instant", accepts: ANY_TEXT },
        field: { label: 'Savepoint' },
      },
    },
  },

  trial: TRIAL_DECLARATION,

  repair: {
    engines: 'native',
    adminOnly: 'A repair removes files and breaks locks',
    settings: {
      rule: {
        kind: 'choice',
        options: RULE_OPTIONS,
        required: true,
        flag: { usage: '--fix <rule>', help: 'repair the findings of this rule; it needs --lock' },
        field: { label: 'Rule' },
      },
      force: {
        ...DESPITE_FLINK,
        flag: { usage: '--force', help: 'with --fix: also on a table that Flink writes' },
      },
      quietMinutes: {
        kind: 'count',
        min: 0,
        isLocal: true,
        flag: {
          usage: '--quiet-minutes <minutes>',
          help: `with --fix bad-layout: spare partitions written more recently (default: ${SERVICE_DEFAULTS.repairQuietMinutes})`,
        },
      },
    },
  },
} as const satisfies Record<string, ServiceDeclaration>;

export type Declarations = typeof DECLARATIONS;
export type Service = keyof Declarations;
/** The services that Spark can run too. */
export type SparkService = {
  [S in Service]: Declarations[S]['engines'] extends 'either' ? S : never;
}[Service];
export type SettingsOf<S extends Service> = ValuesOf<Declarations[S]['settings']>;

export const SERVICE_NAMES = Object.keys(DECLARATIONS) as [Service, ...Service[]];

export function declarationOf(service: Service): ServiceDeclaration {
  return DECLARATIONS[service];
}

/** Says why a run found nothing to do, if its outcome gives no reason of its own. */
export function whyIdle(service: Service, settings: object): string | undefined {
  return 'pendingOnly' in settings && settings.pendingOnly
    ? `No ${service} plan is pending.`
    : declarationOf(service).whyIdle;
}
