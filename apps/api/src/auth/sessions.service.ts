import type { Page, PageQuery } from '@laketender/contracts/paging';
import {
  SESSION_TOKEN_PREFIX,
  type NewSession,
  type Session,
  type SignInMethods,
  type SignInStart,
  type SignOut,
  type StartedSession,
} from '@laketender/contracts/sessions';
import { roleSchema } from '@laketender/contracts/tokens';
import type { SessionRow } from '@laketender/store/rows/models';
import { Store } from '@laketender/store/store';
import {
  ConflictException,
  ForbiddenException,
  Inject,
  Injectable,
  NotFoundException,
  ServiceUnavailableException,
} from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { pageRangeOf, toPage } from '../http/paging.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { Identification, Identity } from './access.ts';
import { IdentityProvider } from './identity-provider.ts';
import { RateLimits } from './rate-limits.ts';
import { hashOf, newSecret } from './secret.ts';
import { teamsIn } from './teams.ts';

@Injectable()
export class SessionsService {
  private readonly configured: IdentityProvider | undefined;

  constructor(
    private readonly store: Store,

    private readonly limits: RateLimits,
    @Inject(OPTIONS) { security: { oidc }, log }: ApiOptions,
  ) {
    this.configured = oidc && new IdentityProvider(oidc, log);
  }

  methods(): SignInMethods {
    return { oidc: this.configured !== undefined };
  }

  begin(): Promise<SignInStart> {
    return this.provider().begin();
  }

  /** Completes a sign-in and starts a session. Also sets the request's identity, for the audit log. */
  async start(response: NewSession, request: FastifyRequest): Promise<StartedSession> {
    const provider = this.provider();
    const { subject, name, role, teams } = await this.limits.attemptSignIn(request.ip, () =>
      provider.finish(response),
    );
    if (!role) {
      const { claim } = provider.settings.roles;
      throw new ForbiddenException(`The claim "${claim}" gives ${name} no role here. Ask an admin for one.`);
    }
    if (teams?.length === 0) {
      const claim = provider.settings.roles.teamsClaim;
      throw new ForbiddenException(`The claim "${claim}" puts ${name} in no team. Ask an admin for one.`);
    }
    const token = newSecret(SESSION_TOKEN_PREFIX);
    const expiresAt = new Date(Date.now() + provider.settings.sessionMs);
    const row = await this.store.sessions.create({
      subject,
      name,
      role,
      teams,
      expiresAt,
      hash: hashOf(token),
    });
    request.identity = toIdentity(row);
    return { ...toSession(row), token };
  }

  async identify(token: string): Promise<Identification> {
    // Removing OpenID Connect from the settings invalidates all existing sessions.
    const row = this.configured && (await this.store.sessions.findUnexpired(hashOf(token)));
    return row ? { identity: toIdentity(row) } : { refusal: 'This session has ended. Sign in again.' };
  }

  async list({ cursor, limit }: PageQuery): Promise<Page<Session>> {
    const rows = await this.store.sessions.listUnexpired(pageRangeOf({ cursor, limit }, z.uuid()));
    return toPage(rows.map(toSession), limit, ({ id }) => id);
  }

  async end(id: string): Promise<void> {
    if (!(await this.store.sessions.delete(id))) throw new NotFoundException(`No session has the id ${id}.`);
  }

  async signOut({ identity }: FastifyRequest): Promise<SignOut> {
    if (!identity?.sessionId)
      throw new ConflictException('This token is no session. An admin can revoke it.');
    await this.store.sessions.delete(identity.sessionId);
    try {
      return { url: await this.provider().signOutUrl() };
    } catch (error) {
      // The Laketender session has ended, whether or not the provider responds.
      if (error instanceof ServiceUnavailableException) return { url: null };
      throw error;
    }
  }

  private provider(): IdentityProvider {
    if (this.configured) return this.configured;
    throw new NotFoundException('OpenID Connect is not set up here (LAKETENDER_OIDC_ISSUER).');
  }
}

function toIdentity({ id, subject, name, role, teams }: SessionRow): Identity {
  return {
    kind: 'session',
    id: subject,
    sessionId: id,
    name,
    role: roleSchema.parse(role),
    teams: teamsIn(teams),
  };
}

function toSession({ id, subject, name, role, teams, createdAt, expiresAt }: SessionRow): Session {
  const times = { createdAt: createdAt.toISOString(), expiresAt: expiresAt.toISOString() };
  return { id, subject, name, role: roleSchema.parse(role), teams: teamsIn(teams), ...times };
}
