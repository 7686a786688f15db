import { join } from 'node:path';
import type { ApiOptions } from '@laketender/api/options';
import type { SecurityOptions } from '@laketender/api/security-options';
import { DAY, MINUTE } from '@laketender/common/durations';
import { SettingError } from './setting-error.ts';
import { isLoopback } from './variable-types.ts';
import { readVariables, type Variables } from './variables.ts';

export type ApiSettings = Pick<ApiOptions, 'security' | 'retention' | 'projectionsFolder'> & {
  /** The operator's own, if there is one. */
  adminToken: string | undefined;
};

/** Only `up` has a data folder. */
export function readApiSettings(dataFolder: string | undefined): ApiSettings {
  const variables = readVariables('api');
  return {
    adminToken: variables.LAKETENDER_ADMIN_TOKEN?.trim() || undefined,
    projectionsFolder:
      variables.LAKETENDER_PROJECTIONS_FOLDER?.replace(/\/+$/, '') ||
      (dataFolder && join(dataFolder, 'projections')),
    retention: {
      historyDays: variables.LAKETENDER_KEEP_HISTORY_DAYS,
      jobDays: variables.LAKETENDER_KEEP_JOBS_DAYS,
      decisionDays: variables.LAKETENDER_KEEP_DECISIONS_DAYS,
    },
    security: {
      publicUrl: variables.LAKETENDER_PUBLIC_URL,
      oidc: oidcSettingsOf(variables),
      trustedProxies: variables.LAKETENDER_TRUSTED_PROXIES ?? [],
      rates: {
        token: variables.LAKETENDER_RATE_LIMIT,
        anonymous: variables.LAKETENDER_ANONYMOUS_RATE_LIMIT,
        failures: variables.LAKETENDER_FAILED_AUTH_LIMIT,
      },
      maxBodyBytes: variables.LAKETENDER_MAX_BODY_KIB * 1024,
      auditRetentionMs: variables.LAKETENDER_AUDIT_DAYS * DAY,
    },
  };
}

function oidcSettingsOf(variables: Variables<'api'>): SecurityOptions['oidc'] {
  const {
    LAKETENDER_OIDC_ISSUER: issuer,
    LAKETENDER_OIDC_CLIENT_ID: clientId,
    LAKETENDER_PUBLIC_URL: publicUrl,
  } = variables;
  if (!issuer) return undefined;
  if (issuer.protocol === 'http:' && !isLoopback(issuer.hostname))
    throw new SettingError('LAKETENDER_OIDC_ISSUER must be an https:// URL, unless it is on loopback.');
  if (!clientId || !publicUrl)
    throw new SettingError(
      'LAKETENDER_OIDC_ISSUER needs LAKETENDER_OIDC_CLIENT_ID and LAKETENDER_PUBLIC_URL.',
    );
  const values = {
    admin: variables.LAKETENDER_OIDC_ADMINS ?? [],
    operator: variables.LAKETENDER_OIDC_OPERATORS ?? [],
    viewer: variables.LAKETENDER_OIDC_VIEWERS ?? [],
  };
  if (Object.values(values).flat().length === 0)
    throw new SettingError(
      'Nobody could sign in. Set LAKETENDER_OIDC_ADMINS, LAKETENDER_OIDC_OPERATORS or LAKETENDER_OIDC_VIEWERS.',
    );
  const scopes = new Set(['openid', ...variables.LAKETENDER_OIDC_SCOPES.split(/[\s,]+/)]);
  return {
    issuer,
    clientId,
    clientSecret: variables.LAKETENDER_OIDC_CLIENT_SECRET,
    scopes: [...scopes].filter(Boolean).join(' '),
    roles: {
      claim: variables.LAKETENDER_OIDC_ROLE_CLAIM,
      values,
      teamsClaim: variables.LAKETENDER_OIDC_TEAMS_CLAIM,
    },
    publicUrl,
    sessionMs: variables.LAKETENDER_SESSION_MINUTES * MINUTE,
  };
}
