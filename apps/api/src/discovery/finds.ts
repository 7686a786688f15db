import type { CatalogPlace } from '@laketender/contracts/metastores';

/** A table that a discovery has found, or a place that it could not read. */
export interface Find {
  /** What the rules match: a folder below the root, or `DATABASE.TABLE`. */
  key: string;
  path: string;
  /** Set if the table was found in a metastore. */
  place?: CatalogPlace;
  error?: string;
}
