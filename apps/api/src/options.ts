import type { ObserverOptions } from '@laketender/observer/observer';
import type { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { SecurityOptions } from './security-options.ts';

/** It has an observer's options, since a replica observes the tables of pools that have no worker. */
export interface ApiOptions extends ObserverOptions {
  /**
   * The hosts that may be called. Also injectable. Any code that calls an address from a user must check it
   * here first.
   */
  outbound: OutboundHosts;
  adminToken: string;
  security: SecurityOptions;
  retention: RetentionOptions;
  /** The default folder for projections. If it is not set, they go beside their sources. */
  projectionsFolder?: string | undefined;
  dashboardFolder: string;
  version: string;
}

/** How many days each kind of record is kept. */
interface RetentionOptions {
  historyDays: number;
  jobDays: number;
  decisionDays: number;
}

/** The token by which Nest injects the options. */
export const OPTIONS = Symbol('ApiOptions');
