import type { ArchivalReceipt, ArchivalSummary } from '../archiver/archive-timeline.ts';
import type { LockedSteps, Staged } from '../service/locked-steps.ts';
import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';
import type { MetadataBaseFile } from './metadata-compaction.ts';

interface MetadataSummary extends ServicePlan {
  step: 'metadata-compaction' | 'metadata-cleaning';
}

export interface MetadataReceipt extends ServiceReceipt {
  service: 'metadata';
  engine: 'native';
  step: MetadataSummary['step'];
  /** The base files that a compaction wrote. */
  baseFiles: MetadataBaseFile[];
}

/**
 * Archival and the metadata table's upkeep depend on each other, so they share one outcome. `step` tells them
 * apart.
 */
export type UpkeepPlan = ArchivalSummary | MetadataSummary;
export type UpkeepReceipt = ArchivalReceipt | MetadataReceipt;
export type UpkeepSteps = LockedSteps<UpkeepPlan, UpkeepReceipt>;
export type StagedUpkeep = Staged<UpkeepPlan, UpkeepReceipt>;
