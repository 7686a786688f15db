import type { ServiceReceipt } from '../service/outcome.ts';

/** How far Hudi's result was checked, from the most to the least. docs/guides/spark.md says what each proves. */
type VerificationMethod = 'merge' | 'keys' | 'footers' | 'plan' | 'timeline';

export interface Verification {
  method: VerificationMethod;
  when: 'before-commit' | 'after-commit';
  /** Why a rewrite could not be checked against our own merge. */
  limitedBy?: string | undefined;
}

/** The proof of one piece of work that Hudi's own code did. Its `cpuMs` is ours alone, without Spark's. */
export interface SparkReceipt extends ServiceReceipt {
  service: 'compaction' | 'clustering' | 'cleaning' | 'archival' | 'rollback' | 'restore';
  engine: 'spark';
  verification: Verification;
  /** Of a rewrite's new files. */
  rows?: number | undefined;
  /** Of their data columns, if the method is `merge` or `keys`. */
  checksum?: string | undefined;
  /** The instants that an archival, a rollback or a restore took off the active timeline. */
  removedInstants?: string[] | undefined;
  spark: SparkApplication;
}

export interface SparkApplication {
  applicationId: string;
  master: string;
  version: string;
  /** The file name of Hudi's bundle. */
  bundle: string;
}
