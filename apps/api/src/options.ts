import type { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { TableRoots } from '@laketender/security/table-roots';
import type { Log } from '@laketender/store/log';
import type { Store } from '@laketender/store/store';
import type { SecurityOptions } from './security-options.ts';

export interface ApiOptions {
  store: Store;
  roots: TableRoots;
  /**
   * The hosts that may be called. Also injectable. Any code that calls an address from a user must check it
   * here first.
   */
  outbound: OutboundHosts;
  adminToken: string;
  security: SecurityOptions;
  /** The interval between observations of a table, when no job or change triggers one. */
  observeEveryMs: number;
  fleet: FleetOptions;
  /** The default folder for projections. If it is not set, they go beside their sources. */
  projectionsFolder?: string | undefined;
  dashboardFolder: string;
  version: string;
  log: Log;
}

export interface FleetOptions {
  /** How long one observation of a table may take. */
  observationTimeoutMs: number;
  /** The size of the cache that holds the tables' file listings between observations. */
  cacheBytes: number;
  /** How many days each kind of record is kept. */
  historyDays: number;
  jobDays: number;
  decisionDays: number;
}

/** The token by which Nest injects the options. */
export const OPTIONS = Symbol('ApiOptions');
