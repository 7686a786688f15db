import { messageOf } from '@laketender/common/errors';
import type { Logger } from '@laketender/common/log';
import type { NewSession, SignInStart } from '@laketender/contracts/sessions';
import type { Role } from '@laketender/contracts/tokens';
import { ServiceUnavailableException, UnauthorizedException } from '@nestjs/common';
import * as oidc from 'openid-client';
import type { OidcSettings } from '../security-options.ts';
import { claimAt, nameOf, roleOf, teamsOf, type Claims } from './claims.ts';
import { hashOf } from './secret.ts';

const TIMEOUT_SECONDS = 10;

export interface Person {
  subject: string;
  name: string;
  role: Role | undefined;
  teams: string[] | undefined;
}

/**
 * Signs people in by the authorization code flow with PKCE. The browser keeps the verifier, and the state and
 * the nonce are derived from it, so a sign-in can begin on one replica and end on another.
 */
export class IdentityProvider {
  private discovered: Promise<oidc.Configuration> | undefined;

  constructor(
    readonly settings: OidcSettings,
    private readonly log: Logger,
  ) {}

  async begin(): Promise<SignInStart> {
    const verifier = oidc.randomPKCECodeVerifier();
    const url = oidc.buildAuthorizationUrl(await this.configuration(), {
      redirect_uri: this.redirectUrl().href,
      scope: this.settings.scopes,
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
      ...derivedFrom(verifier),
    });
    return { url: url.href, verifier };
  }

  async finish(response: NewSession): Promise<Person> {
    const claims = await this.claimsFrom(await this.configuration(), response).catch((error: unknown) => {
      if (isOutage(error)) throw this.unavailable(error);
      throw new UnauthorizedException(`The sign-in was not accepted: ${reasonOf(error)}`);
    });
    const { roles } = this.settings;
    return {
      subject: claims.sub,
      name: nameOf(claims),
      role: roleOf(claims, roles),
      teams: teamsOf(claims, roles),
    };
  }

  async signOutUrl(): Promise<string | null> {
    const configuration = await this.configuration();
    if (!configuration.serverMetadata().end_session_endpoint) return null;
    const back = new URL('/', this.settings.publicUrl).href;
    return oidc.buildEndSessionUrl(configuration, { post_logout_redirect_uri: back }).href;
  }

  private async claimsFrom(configuration: oidc.Configuration, response: NewSession): Promise<Claims> {
    const url = this.redirectUrl();
    url.search = response.authorizationResponse;
    const { state, nonce } = derivedFrom(response.verifier);
    const tokens = await oidc.authorizationCodeGrant(configuration, url, {
      pkceCodeVerifier: response.verifier,
      expectedState: state,
      expectedNonce: nonce,
    });
    const claims = tokens.claims();
    if (!claims) throw new Error('the provider gave no ID token');
    const { claim, teamsClaim = claim } = this.settings.roles;
    const isComplete =
      [claim, teamsClaim].every((each) => claimAt(claims, each) !== undefined) &&
      nameOf(claims) !== claims.sub;
    if (isComplete || !configuration.serverMetadata().userinfo_endpoint) return claims;
    return { ...(await oidc.fetchUserInfo(configuration, tokens.access_token, claims.sub)), ...claims };
  }

  /**
   * Fetches the provider's configuration at the first sign-in, so that the API can start and accept tokens
   * while the provider is down.
   */
  private configuration(): Promise<oidc.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    const execute = [
      oidc.enableNonRepudiationChecks,
      ...(issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : []),
    ];
    this.discovered ??= oidc
      .discovery(issuer, clientId, undefined, authenticationWith(clientSecret), {
        execute,
        timeout: TIMEOUT_SECONDS,
      })
      .catch((error: unknown) => {
        this.discovered = undefined;
        throw this.unavailable(error);
      });
    return this.discovered;
  }

  private redirectUrl(): URL {
    return new URL('/sign-in', this.settings.publicUrl);
  }

  private unavailable(error: unknown): ServiceUnavailableException {
    this.log.warn(`Cannot use the identity provider at ${this.settings.issuer.href}: ${reasonOf(error)}`);
    return new ServiceUnavailableException(
      "The identity provider does not answer. The server's log says more.",
    );
  }
}

function derivedFrom(verifier: string): { state: string; nonce: string } {
  return { state: hashOf(`state ${verifier}`), nonce: hashOf(`nonce ${verifier}`) };
}

function authenticationWith(secret: string | undefined): oidc.ClientAuth {
  if (secret === undefined) return oidc.None();
  return (server, ...rest) => {
    // Providers disagree on how a secret is encoded in a Basic header.
    const takesPost = server.token_endpoint_auth_methods_supported?.includes('client_secret_post');
    return (takesPost ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(secret)(server, ...rest);
  };
}

function isOutage(error: unknown): boolean {
  if (error instanceof oidc.ClientError) {
    return error.code === 'OAUTH_TIMEOUT' || (error.cause instanceof Response && error.cause.status >= 500);
  }
  return error instanceof TypeError && error.message === 'fetch failed';
}

function reasonOf(error: unknown): string {
  if (error instanceof oidc.AuthorizationResponseError || error instanceof oidc.ResponseBodyError) {
    return [error.error, error.error_description].filter(Boolean).join(': ');
  }
  return messageOf(error instanceof Error && error.cause instanceof Error ? error.cause : error);
}
