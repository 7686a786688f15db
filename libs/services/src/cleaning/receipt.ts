import type { ServicePlan, ServiceReceipt } from '../service/outcome.ts';

interface Cleaning {
  /** Hudi's name for the cleaning policy, such as `KEEP_LATEST_COMMITS`. */
  policy: string;
  /** The oldest write that time travel can still reach after this clean. Null if the table has no write. */
  oldestReadable: string | null;
  /** The partitions whose folders are deleted too. */
  droppedPartitions: string[];
}

export interface CleaningSummary extends ServicePlan, Cleaning {
  /** The files to delete, relative to the table. Only a dry run lists them. */
  paths?: string[];
}

export interface CleaningReceipt extends ServiceReceipt, Cleaning {
  service: 'cleaning';
  engine: 'native';
  instant: string;
  /** How many partitions lost files. */
  partitions: number;
}
