import { SESSION_TOKEN_PREFIX } from '@laketender/contracts/sessions';
import { Injectable, UnauthorizedException } from '@nestjs/common';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { isProbe } from '../http/probes.ts';
import { NO_TOKEN } from './access.ts';
import { RateLimits } from './rate-limits.ts';
import { hashOf } from './secret.ts';
import { SessionsService } from './sessions.service.ts';
import { TokensService } from './tokens.service.ts';

const MAX_ANONYMOUS_BODY_BYTES = 16 * 1024;

/**
 * Identifies the caller and applies the rate limits before the body is read. `AccessGuard` then checks the
 * role.
 */
@Injectable()
export class Authenticator {
  constructor(
    private readonly tokens: TokensService,
    private readonly sessions: SessionsService,
    private readonly limits: RateLimits,
  ) {}

  identifyCallersOf(fastify: FastifyInstance): void {
    fastify.addHook('onRequest', async (request) => {
      if (!isProbe(request)) await this.admit(request);
    });
  }

  private async admit(request: FastifyRequest): Promise<void> {
    const token = tokenOf(request);
    if (token !== undefined) {
      const issuer = token.startsWith(SESSION_TOKEN_PREFIX) ? this.sessions : this.tokens;
      Object.assign(
        request,
        await this.limits.attemptToken(request.ip, hashOf(token), () => issuer.identify(token)),
      );
    }
    if (request.identity) return;

    await this.limits.admitAnonymous(request.ip);
    const { 'content-length': length, 'transfer-encoding': encoding } = request.headers;
    if (encoding || Number(length) > MAX_ANONYMOUS_BODY_BYTES) {
      throw new UnauthorizedException(request.refusal ?? NO_TOKEN);
    }
  }
}

function tokenOf({ headers, routeOptions }: FastifyRequest): string | undefined {
  // Hudi's commit callback can send a key in no other way.
  const callbackKey =
    routeOptions.url === '/api/v1/hints' ? headers['hudi-callback-key']?.toString() : undefined;
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? callbackKey;
}
