/** The values of a merged slice's `change` column. */
export const Change = { none: 0, updated: 1, inserted: 2 } as const;
