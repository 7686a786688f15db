import type { OidcSettings } from './auth/identity-provider.ts';
import type { RateSettings } from './auth/rate-limits.ts';

export interface SecurityOptions {
  /** Where people's browsers reach the dashboard. */
  publicUrl: URL | undefined;
  oidc: OidcSettings | undefined;
  /** The addresses and ranges whose X-Forwarded-For is believed. */
  trustedProxies: string[];
  rates: RateSettings;
  maxBodyBytes: number;
  /** 0 keeps entries for ever. */
  auditRetentionMs: number;
}
