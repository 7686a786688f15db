/** What the checks that read rows may spend. */
export interface RowReading {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
  /** How many bytes of file slices each of them merges, at most. */
  maxBytes: number;
  /** The rewrites whose rows were found right. The check adds to it. */
  counted: Set<string>;
  /** Fingerprints of the file slices among which no key was found twice. The check replaces it. */
  unique: Set<string>;
  /** How many partitions that check last left for want of budget. */
  partitionsLeft: number;
}
