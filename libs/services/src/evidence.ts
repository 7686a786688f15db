import type { Service } from '@laketender/contracts/services/declarations';
import type { Evidence } from './service/evidence.ts';
import { COMPACTION_EVIDENCE } from './compaction/evidence.ts';
import { CLUSTERING_EVIDENCE } from './clustering/evidence.ts';
import { CLEANING_EVIDENCE } from './cleaning/evidence.ts';
import { EXPIRY_EVIDENCE } from './expiry/evidence.ts';
import { ARCHIVAL_EVIDENCE } from './archival/evidence.ts';
import { ROLLBACK_EVIDENCE } from './rollback/evidence.ts';
import { RESTORE_EVIDENCE } from './restore/evidence.ts';
import { METADATA_EVIDENCE } from './metadata-upkeep/evidence.ts';
import { SAVEPOINT_EVIDENCE } from './savepoint/evidence.ts';
import { SAVEPOINT_DELETION_EVIDENCE } from './savepoint/evidence.ts';

/**
 * Each service's evidence on the timeline. It stands apart from the registry, since a worker reads it without loading
 * the engine. A trial writes nothing, and a repair checks the table again at each attempt.
 */
export const EVIDENCE: Record<Exclude<Service, 'trial' | 'repair'>, Evidence> = {
  compaction: COMPACTION_EVIDENCE,
  clustering: CLUSTERING_EVIDENCE,
  cleaning: CLEANING_EVIDENCE,
  expiry: EXPIRY_EVIDENCE,
  archival: ARCHIVAL_EVIDENCE,
  rollback: ROLLBACK_EVIDENCE,
  restore: RESTORE_EVIDENCE,
  metadata: METADATA_EVIDENCE,
  savepoint: SAVEPOINT_EVIDENCE,
  'savepoint-deletion': SAVEPOINT_DELETION_EVIDENCE,
};
