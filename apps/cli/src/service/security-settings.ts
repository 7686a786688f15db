import { isIP } from 'node:net';
import type { SecurityOptions } from '@laketender/api/security-options';
import { isLoopback, listIn, SettingError, wholeNumberIn } from './variables.ts';

const DAY_MS = 86_400_000;

export function readSecuritySettings(): SecurityOptions {
  const publicUrl = webUrl('LAKETENDER_PUBLIC_URL');
  if (publicUrl && publicUrl.pathname !== '/') {
    throw new SettingError('LAKETENDER_PUBLIC_URL must have no path: the dashboard is served at /.');
  }
  return {
    publicUrl,
    oidc: oidcSettings(publicUrl),
    trustedProxies: trustedProxies(),
    rates: {
      token: wholeNumberIn('LAKETENDER_RATE_LIMIT', { fallback: 30_000, min: 0 }),
      anonymous: wholeNumberIn('LAKETENDER_ANONYMOUS_RATE_LIMIT', { fallback: 1200, min: 0 }),
      failures: wholeNumberIn('LAKETENDER_FAILED_AUTH_LIMIT', { fallback: 20, min: 0 }),
    },
    maxBodyBytes: wholeNumberIn('LAKETENDER_MAX_BODY_KIB', { fallback: 1024, min: 16, max: 262_144 }) * 1024,
    auditRetentionMs: wholeNumberIn('LAKETENDER_AUDIT_DAYS', { fallback: 365, min: 0, max: 36_500 }) * DAY_MS,
  };
}

function oidcSettings(publicUrl: URL | undefined): SecurityOptions['oidc'] {
  const issuer = webUrl('LAKETENDER_OIDC_ISSUER');
  if (!issuer) return undefined;
  if (issuer.protocol === 'http:' && !isLoopback(issuer.hostname)) {
    throw new SettingError('LAKETENDER_OIDC_ISSUER must be an https:// URL, unless it is on loopback.');
  }
  const { env } = process;
  const clientId = env.LAKETENDER_OIDC_CLIENT_ID;
  if (!clientId || !publicUrl) {
    throw new SettingError(
      'LAKETENDER_OIDC_ISSUER needs LAKETENDER_OIDC_CLIENT_ID and LAKETENDER_PUBLIC_URL.',
    );
  }
  const values = {
    admin: listIn('LAKETENDER_OIDC_ADMINS') ?? [],
    operator: listIn('LAKETENDER_OIDC_OPERATORS') ?? [],
    viewer: listIn('LAKETENDER_OIDC_VIEWERS') ?? [],
  };
  if (Object.values(values).flat().length === 0) {
    throw new SettingError(
      'Nobody could sign in. Set LAKETENDER_OIDC_ADMINS, LAKETENDER_OIDC_OPERATORS or LAKETENDER_OIDC_VIEWERS.',
    );
  }
  const scopes = new Set(['openid', ...(env.LAKETENDER_OIDC_SCOPES || 'email profile').split(/[\s,]+/)]);
  return {
    issuer,
    clientId,
    clientSecret: env.LAKETENDER_OIDC_CLIENT_SECRET || undefined,
    scopes: [...scopes].filter(Boolean).join(' '),
    roles: {
      claim: env.LAKETENDER_OIDC_ROLE_CLAIM || 'groups',
      values,
      teamsClaim: env.LAKETENDER_OIDC_TEAMS_CLAIM || undefined,
    },
    publicUrl,
    sessionMs: wholeNumberIn('LAKETENDER_SESSION_MINUTES', { fallback: 720, min: 1 }) * 60_000,
  };
}

function trustedProxies(): string[] {
  const entries = listIn('LAKETENDER_TRUSTED_PROXIES') ?? [];
  for (const entry of entries) {
    const [, address = '', bits = '1'] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(entry) ?? [];
    if (!isIP(address) || Number(bits) > (isIP(address) === 4 ? 32 : 128)) {
      throw new SettingError(
        `LAKETENDER_TRUSTED_PROXIES: ${entry} is not an IP address, or a range such as 10.0.0.0/8.`,
      );
    }
  }
  return entries;
}

function webUrl(name: string): URL | undefined {
  const text = process.env[name];
  if (!text) return undefined;
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return new URL(text);
  throw new SettingError(`${name} must be an http:// or https:// URL.`);
}
