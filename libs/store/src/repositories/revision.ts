/** One saved state of a profile, or of a table's policy. */
export interface RevisionRow {
  version: number;
  value: unknown;
  changedBy: string;
  changedAt: Date;
}
