/** The budgets of the checks that read rows, and the progress that they have made. */
export interface RowBudget {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
  /** The most bytes of file slices that each check merges. */
  maxBytes: number;
  /** The instant times of the rewrites whose row counts were found correct. `rowsChanged` adds to the set. */
  counted: Set<string>;
  /** Fingerprints of the file slices among which no key was found twice. `duplicateKeys` replaces the set. */
  unique: Set<string>;
  /** How many partitions the last run of `duplicateKeys` skipped because its budget ran out. */
  partitionsLeft: number;
}
