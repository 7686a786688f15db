import type { Log, Store, TableRoots } from '@laketender/store';

export interface ApiOptions {
  store: Store;
  roots: TableRoots;
  adminToken: string;
  /** How long a table goes without a look, when no job or change prompts one. */
  observeEveryMs: number;
  dashboardFolder: string;
  version: string;
  log: Log;
}

/** The token by which Nest injects the options. */
export const OPTIONS = Symbol('ApiOptions');
