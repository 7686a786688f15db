import { messageOf } from '@laketender/common/errors';
import type { Actor, AuditOutcome } from '@laketender/contracts/audit';
import { Inject, Injectable } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { pathOf } from '../http/request-log.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Audit, type NewAuditEntry } from './audit.ts';

const API = '/api/v1';
const READS = ['GET', 'HEAD', 'OPTIONS'];
/** Matches, by their last path segment, the routes that take a body but change nothing. */
const CHANGES_NOTHING = /\/(hints|previews?|check)$/;

const ANONYMOUS: Actor = { kind: 'anonymous', name: null, id: null, role: null };

const optionalText = z.string().optional().catch(undefined);
const answerSchema = z.object({ id: optionalText, name: optionalText, detail: optionalText }).catch({});

/** Records every call of a route that can change something. */
@Injectable()
export class RequestAuditor {
  private readonly begun = new WeakMap<FastifyRequest, string>();

  constructor(
    private readonly audit: Audit,

    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  recordRequestsOf(fastify: FastifyInstance): void {
    // The entry is written first, so that nothing changes unrecorded, even if this process dies.
    fastify.addHook('preHandler', async (request) => {
      if (isAudited(request) && request.identity)
        this.begun.set(request, await this.audit.add(attemptOf(request)));
    });
    fastify.addHook('onSend', async (request, reply, payload) => {
      if (isAudited(request)) await this.conclude(request, reply, payload);
    });
  }

  private async conclude(request: FastifyRequest, reply: FastifyReply, payload: unknown): Promise<void> {
    const id = this.begun.get(request);
    // A flood of rate-limited requests must not fill the database with audit entries.
    if (id === undefined && reply.statusCode === 429) return;
    const entry = conclusionOf(request, reply, payload);
    await (id === undefined ? this.audit.add(entry) : this.audit.conclude(id, entry)).catch(
      (error: unknown) =>
        this.options.log.warn(
          { requestId: request.id },
          `Cannot audit ${entry.action}, which ${entry.outcome}: ${messageOf(error)}`,
        ),
    );
  }
}

function isAudited({ method, routeOptions: { url = '' } }: FastifyRequest): boolean {
  return url.startsWith(API) && !READS.includes(method) && !CHANGES_NOTHING.test(url);
}

function attemptOf(request: FastifyRequest): NewAuditEntry {
  const route = (request.routeOptions.url ?? '').slice(API.length).replace(/:(\w+)/g, '{$1}');
  return {
    actor: request.identity ?? ANONYMOUS,
    action: `${request.method} ${route}`,
    target: Object.values(request.params as Record<string, string>)[0],
    path: pathOf(request),
    outcome: 'unknown',
    address: request.ip,
    requestId: request.id,
  };
}

function conclusionOf(request: FastifyRequest, reply: FastifyReply, payload: unknown): NewAuditEntry {
  const attempt = attemptOf(request);
  const status = reply.statusCode;
  const isJson = typeof payload === 'string' && /\bjson\b/.test(String(reply.getHeader('content-type')));
  const answer = answerSchema.parse(isJson ? JSON.parse(payload) : undefined);
  // A malformed request may hold a secret under any name, and an unauthenticated caller must not choose what
  // is stored.
  const keepsInput = status !== 400 && request.identity !== undefined;
  return {
    ...attempt,
    target: attempt.target ?? answer.id ?? answer.name,
    resultId: answer.id,
    outcome: outcomeOf(status),
    status,
    detail: status < 400 ? null : answer.detail,
    query: keepsInput && request.url.includes('?') ? request.query : undefined,
    body: keepsInput ? request.body : undefined,
  };
}

function outcomeOf(status: number): AuditOutcome {
  if (status < 400) return 'succeeded';
  return status === 401 || status === 403 ? 'denied' : 'failed';
}
