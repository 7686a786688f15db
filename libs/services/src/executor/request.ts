import type * as settings from '@laketender/engine/run/options';
import type { RunOptions } from '@laketender/engine/run/options';

export type EngineRequest =
  | { service: 'compaction'; options: RunOptions & settings.CompactionSettings }
  | { service: 'clustering'; options: RunOptions & settings.ClusteringSettings }
  | { service: 'cleaning'; options: RunOptions & settings.CleaningSettings }
  | { service: 'archival'; options: RunOptions & settings.ArchivalSettings }
  | { service: 'rollback'; options: RunOptions & settings.RollbackSettings }
  | { service: 'restore'; options: RunOptions & settings.RestoreSettings };
