import type { Log, Store, TableRoots } from '@laketender/store';
import type { OutboundHosts } from '@laketender/table-format';

export interface ApiOptions {
  store: Store;
  roots: TableRoots;
  /** Also injectable. Whatever calls an address that a user gave must ask it first. */
  outbound: OutboundHosts;
  adminToken: string;
  /** How long a table goes without a look, when no job or change prompts one. */
  observeEveryMs: number;
  dashboardFolder: string;
  version: string;
  log: Log;
}

/** The token by which Nest injects the options. */
export const OPTIONS = Symbol('ApiOptions');
