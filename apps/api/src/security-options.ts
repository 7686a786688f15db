import type { OidcSettings } from './auth/identity-provider.ts';
import type { RateSettings } from './auth/rate-limits.ts';

export interface SecurityOptions {
  /** Where people's browsers reach the dashboard. */
  publicUrl: URL | undefined;
  oidc: OidcSettings | undefined;
  /** The addresses and ranges whose X-Forwarded-For header is trusted. */
  trustedProxies: string[];
  rates: RateSettings;
  maxBodyBytes: number;
  /** How long audit entries are kept. 0 keeps them for ever. */
  auditRetentionMs: number;
}
