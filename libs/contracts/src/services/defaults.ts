export const MIB = 1024 ** 2;
export const GIB = 1024 ** 3;

/** What a service does about a setting that is not given. The help and the form quote these values. */
export const SERVICE_DEFAULTS = {
  targetFileBytes: 120 * MIB,
  clusteringBytes: 8192 * MIB,
  keepCommits: 10,
  batchFiles: 10_000,
  keepMin: 20,
  /** How far `keepMax` lies above `keepMin`. */
  keepSlack: 10,
  /** Hudi's default for `hoodie.metadata.compact.max.delta.commits`. */
  compactAfter: 10,
  trialBytes: 1024 * MIB,
  repairQuietMinutes: 60,
};
