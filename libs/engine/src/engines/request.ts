import type * as settings from '../service/options.ts';
import type { RunOptions } from '../service/options.ts';

export type EngineRequest =
  | { service: 'compaction'; options: RunOptions & settings.CompactionSettings }
  | { service: 'clustering'; options: RunOptions & settings.ClusteringSettings }
  | { service: 'cleaning'; options: RunOptions & settings.CleaningSettings }
  | { service: 'archival'; options: RunOptions & settings.ArchivalSettings }
  | { service: 'rollback'; options: RunOptions & settings.RollbackSettings }
  | { service: 'restore'; options: RunOptions & settings.RestoreSettings };
