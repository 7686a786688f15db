import type { Log, Store } from '@laketender/store';
import type { OutboundHosts, TableRoots } from '@laketender/table-format';
import type { SecurityOptions } from './security-options.ts';

export interface ApiOptions {
  store: Store;
  roots: TableRoots;
  /** Also injectable. Whatever calls an address that a user gave must ask it first. */
  outbound: OutboundHosts;
  adminToken: string;
  security: SecurityOptions;
  /** How long a table goes without a look, when no job or change prompts one. */
  observeEveryMs: number;
  fleet: FleetOptions;
  /** Where projections go by default. Without it, beside their sources. */
  projectionsFolder?: string | undefined;
  dashboardFolder: string;
  version: string;
  log: Log;
}

export interface FleetOptions {
  /** How long one look at a table may take. */
  lookLimitMs: number;
  /** For what is remembered of the tables' files between looks. */
  cacheBytes: number;
  /** For how long records are kept. */
  historyDays: number;
  jobDays: number;
  decisionDays: number;
}

/** The token by which Nest injects the options. */
export const OPTIONS = Symbol('ApiOptions');
