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

/** Each limit is a count per minute on one replica. 0 means no limit. */
interface RateSettings {
  /** Requests with one token. */
  token: number;
  /** Requests from one address with no valid token. */
  anonymous: number;
  /** Bad tokens and failed sign-ins from one address. */
  failures: number;
}

export interface OidcSettings {
  issuer: URL;
  clientId: string;
  /** Undefined for a public client. */
  clientSecret: string | undefined;
  scopes: string;
  roles: RoleMapping;
  /** Where people's browsers reach the dashboard. */
  publicUrl: URL;
  sessionMs: number;
}

/** The roles that a sign-in can give, highest first. */
export const PEOPLE_ROLES = ['admin', 'operator', 'viewer'] as const;

export interface RoleMapping {
  /** A claim's name, or a path of names with dots between them. */
  claim: string;
  /** The claim's values that grant each role. `*` matches everyone. */
  values: Record<(typeof PEOPLE_ROLES)[number], readonly string[]>;
  /** The claim whose values are a person's teams. If it is not set, nobody is confined to teams. */
  teamsClaim?: string | undefined;
}
