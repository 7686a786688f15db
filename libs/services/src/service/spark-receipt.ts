import type { SparkService } from '@laketender/contracts/services/declarations';
import type { ServiceReceipt } from './outcome.ts';

/** How Hudi's result was verified, strictest first. docs/guides/spark.md says what each method proves. */
type VerificationMethod = 'merge' | 'keys' | 'footers' | 'plan' | 'timeline';

export interface Verification {
  method: VerificationMethod;
  when: 'before-commit' | 'after-commit';
  /** Why a rewrite could not be checked against our own merge. */
  limitedBy?: string | undefined;
}

/**
 * The record of one piece of work that Hudi's own code did. Its `cpuMs` does not include Spark's CPU time.
 */
export interface SparkReceipt extends ServiceReceipt {
  service: SparkService;
  engine: 'spark';
  verification: Verification;
  /** The number of rows in a rewrite's new files. */
  rows?: number | undefined;
  /** The checksum of the new files' data columns, if the method is `merge` or `keys`. */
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
