import { STATUS_CODES } from 'node:http';
import { AddressNotAllowedError } from '@laketender/common/address-guard';
import { DamagedFileError, LaketenderError, NotATableError } from '@laketender/common/errors';
import type { Logger } from '@laketender/common/log';
import type { Problem, ProblemCode } from '@laketender/contracts/problem';
import { HostNotAllowedError } from '@laketender/security/outbound-hosts';
import { OutsideRootsError } from '@laketender/security/table-roots';
import { HungMountError } from '@laketender/storage/local/mount-thread-limiter';
import { StorageError } from '@laketender/storage/storage-error';
import { describeOutage } from '@laketender/store/connection/outage';
import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { pathOf } from './request-log.ts';
import { TooManyRequestsException } from './too-many-requests.ts';

type Explanation = Pick<Problem, 'status' | 'detail'> & { code?: ProblemCode };

/** The status and problem code of each error class. A subclass must come before its base class. */
const KNOWN_ERRORS: [abstract new (...parts: never[]) => Error, number, ProblemCode][] = [
  [OutsideRootsError, 403, 'outside-roots'],
  [HostNotAllowedError, 403, 'host-not-allowed'],
  [AddressNotAllowedError, 403, 'host-not-allowed'],
  [HungMountError, 503, 'unavailable'],
  [NotATableError, 422, 'not-a-table'],
  [DamagedFileError, 422, 'damaged'],
  [StorageError, 422, 'storage'],
  [LaketenderError, 422, 'refused'],
];

const CODE_OF_STATUS: Record<number, ProblemCode> = {
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'not-found',
  409: 'conflict',
  413: 'too-large',
  422: 'refused',
  429: 'too-many-requests',
  503: 'unavailable',
};

const UNEXPECTED: Explanation = { status: 500, detail: 'Something failed on the server. Its log says what.' };

/** Shapes every error as an RFC 9457 problem document. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly log: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    this.answer(error, host.switchToHttp().getRequest(), host.switchToHttp().getResponse());
  }

  answer(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const instance = pathOf(request);

    const explanation = explain(error, request);
    if (!explanation) {
      this.log.error(
        { requestId: request.id },
        `${request.method} ${instance} failed: ${error instanceof Error ? error.stack : String(error)}`,
      );
    }
    const { status, code, detail } = explanation ?? UNEXPECTED;
    const problem: Problem = {
      type: 'about:blank',
      title: STATUS_CODES[status] ?? 'Error',
      status,
      code: code ?? CODE_OF_STATUS[status] ?? (status < 500 ? 'invalid' : 'error'),
      detail,
      instance,
    };
    if (status === 401) reply.header('www-authenticate', 'Bearer');
    if (error instanceof TooManyRequestsException) reply.header('retry-after', error.retryAfterSeconds);
    reply.status(status).type('application/problem+json').send(JSON.stringify(problem));
  }
}

function explain(error: unknown, request: FastifyRequest): Explanation | undefined {
  if (!(error instanceof Error)) return undefined;
  const fault = error.cause instanceof HungMountError ? error.cause : error;
  const known = KNOWN_ERRORS.find(([kind]) => fault instanceof kind);
  if (known) return { status: known[1], code: known[2], detail: error.message };
  const outage = describeOutage(error);
  if (outage) return { status: 503, detail: outage };

  const status = error instanceof HttpException ? error.getStatus() : fastifyStatusOf(error);
  if (status === undefined) return undefined;
  return { status, detail: status === 413 ? tooLarge(request.routeOptions.bodyLimit) : detailOf(error) };
}

function tooLarge(maxBytes: number): string {
  const kib = maxBytes / 1024;
  return `The body of this request may be at most ${kib % 1024 === 0 ? `${kib / 1024} MiB` : `${kib} KiB`}.`;
}

function fastifyStatusOf(error: Error): number | undefined {
  const status = 'statusCode' in error ? error.statusCode : undefined;
  return typeof status === 'number' && status >= 400 && status < 500 ? status : undefined;
}

/**
 * Returns an error's detail. The validation pipe puts its list of errors in the response, not in the message.
 */
function detailOf(error: Error): string {
  const answer = error instanceof HttpException ? error.getResponse() : undefined;
  const findings = typeof answer === 'object' && 'message' in answer ? answer.message : undefined;
  return Array.isArray(findings) ? findings.join('; ') : error.message;
}
