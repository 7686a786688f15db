import { STATUS_CODES } from 'node:http';
import type { Problem } from '@laketender/contracts';
import type { Log } from '@laketender/store';
import { LaketenderError, OutsideRootsError } from '@laketender/table-format';
import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';

type Explanation = Pick<Problem, 'status' | 'detail'>;

const UNEXPECTED: Explanation = { status: 500, detail: 'Something failed on the server. Its log says what.' };

/** Shapes every error as an RFC 9457 problem document. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly log: Log) {}

  catch(error: unknown, host: ArgumentsHost): void {
    this.answer(error, host.switchToHttp().getRequest(), host.switchToHttp().getResponse());
  }

  answer(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const [instance = '/'] = request.url.split('?');

    const explanation = explain(error);
    if (!explanation) {
      this.log(
        `${request.method} ${instance} failed: ${error instanceof Error ? error.stack : String(error)}`,
      );
    }
    const { status, detail } = explanation ?? UNEXPECTED;
    const problem: Problem = {
      type: 'about:blank',
      title: STATUS_CODES[status] ?? 'Error',
      status,
      detail,
      instance,
    };
    if (status === 401) reply.header('www-authenticate', 'Bearer');
    reply.status(status).type('application/problem+json').send(JSON.stringify(problem));
  }
}

function explain(error: unknown): Explanation | undefined {
  if (error instanceof OutsideRootsError) return { status: 403, detail: error.message };
  if (error instanceof LaketenderError) {
    return { status: 422, detail: error.message };
  }
  if (!(error instanceof Error)) return undefined;

  const status = error instanceof HttpException ? error.getStatus() : fastifyStatusOf(error);
  if (status === undefined) return undefined;
  return { status, detail: status === 413 ? 'A request body may be at most 1 MiB.' : detailOf(error) };
}

function fastifyStatusOf(error: Error): number | undefined {
  const status = 'statusCode' in error ? error.statusCode : undefined;
  return typeof status === 'number' && status >= 400 && status < 500 ? status : undefined;
}

/** The validation pipe keeps its list of findings in the answer, and not in the message. */
function detailOf(error: Error): string {
  const answer = error instanceof HttpException ? error.getResponse() : undefined;
  const findings = typeof answer === 'object' && 'message' in answer ? answer.message : undefined;
  return Array.isArray(findings) ? findings.join('; ') : error.message;
}
