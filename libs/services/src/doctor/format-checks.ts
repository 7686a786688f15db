import { abandonedWrite } from './rules/abandoned-write.ts';
import { archivalBlocked } from './rules/archival-blocked.ts';
import { badLayout } from './rules/bad-layout.ts';
import { badProperties } from './rules/bad-properties.ts';
import { cleanerBehind } from './rules/cleaner-behind.ts';
import { clockSkew } from './rules/clock-skew.ts';
import { compactionOverdue } from './rules/compaction-overdue.ts';
import { damagedFile, unownedFiles } from './rules/damaged-file.ts';
import { deletedFilesKept } from './rules/deleted-files-kept.ts';
import { lockUnsafe } from './rules/lock-unsafe.ts';
import { lostCheckpoint } from './rules/lost-checkpoint.ts';
import { metadataDrift } from './rules/metadata-drift.ts';
import { replacedFilesRemain, replacedFilesReturned } from './rules/replaced-files-remain.ts';
import { retentionTooShort } from './rules/retention-too-short.ts';
import { stalledService } from './rules/stalled-service.ts';
import { unreadableInstant } from './rules/unreadable-instant.ts';
import { overtakenPlan, unsafePlan } from './rules/unsafe-plan.ts';
import { versionTrouble } from './rules/version-trouble.ts';
import type { Check } from './violation.ts';

/** The checks that read no rows, and so need no DuckDB. diagnose.ts adds those that do. */
export const FORMAT_CHECKS: Check[] = [
  badProperties,
  versionTrouble,
  lockUnsafe,
  clockSkew,
  unreadableInstant,
  damagedFile,
  unownedFiles,
  metadataDrift,
  overtakenPlan,
  unsafePlan,
  abandonedWrite,
  stalledService,
  replacedFilesReturned,
  replacedFilesRemain,
  lostCheckpoint,
  retentionTooShort,
  archivalBlocked,
  badLayout,
  compactionOverdue,
  cleanerBehind,
  deletedFilesKept,
];
