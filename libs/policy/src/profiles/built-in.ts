import type { ProfileContent } from '@laketender/contracts/profiles';
import type { Settings } from '@laketender/contracts/settings';
import { MIB } from '../units.ts';

/** The settings that apply where neither the profile nor the table's overrides set a value. */
export const DEFAULTS: Settings = {
  compaction: {
    enabled: true,
    planner: 'auto',
    deltaCommits: 5,
    logAgeMinutes: 60,
    logPercent: 25,
    strategy: 'log-size',
    maxBytes: 32_768 * MIB,
  },
  clustering: {
    enabled: true,
    planner: 'laketender',
    minSmallFiles: 4,
    targetFileBytes: 120 * MIB,
    quietMinutes: 1440,
    sortBy: [],
    layout: 'linear',
    maxBytes: 8192 * MIB,
  },
  cleaning: { enabled: true, keepCommits: 10, keepHours: 24, everyMinutes: 10 },
  archival: { enabled: true, keepMin: 20, keepMax: 30 },
  rollback: { enabled: true },
  metadata: { enabled: true },
  expiry: { olderThanDays: null, by: 'last-write' },
  scheduling: {
    priority: 'normal',
    windows: [],
    bytesPerDay: null,
    engine: 'auto',
    graceMinutes: 60,
    standBackMinutes: 360,
  },
};

const OFF = { enabled: false };

/** The first revision of each built-in profile. */
export const BUILT_IN_PROFILES: Record<string, ProfileContent> = {
  observe: {
    description: 'Watches the table, and runs nothing unasked.',
    settings: {
      compaction: OFF,
      clustering: OFF,
      cleaning: OFF,
      archival: OFF,
      rollback: OFF,
      metadata: OFF,
    },
  },
  olap: {
    description: 'For tables that people query: fresh base files, few small files, and high priority.',
    settings: {
      compaction: { deltaCommits: 3, logAgeMinutes: 10, logPercent: 10, strategy: 'newest-partitions' },
      clustering: { quietMinutes: 60, targetFileBytes: 120 * MIB },
      cleaning: { keepCommits: 10, keepHours: 6 },
      scheduling: { priority: 'high', graceMinutes: 15 },
    },
  },
  etl: {
    description:
      'For tables that jobs consume incrementally: little rewriting, large files, and a long history.',
    settings: {
      compaction: { deltaCommits: 20, logAgeMinutes: 360, logPercent: 50, strategy: 'log-ratio' },
      clustering: { quietMinutes: 1440, targetFileBytes: 512 * MIB },
      cleaning: { keepHours: 72, everyMinutes: 60 },
      scheduling: { priority: 'normal', graceMinutes: 360 },
    },
  },
};
