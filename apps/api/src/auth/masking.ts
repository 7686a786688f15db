import type { Secrecy } from '@laketender/store/repositories/mask-repository';
import { Store } from '@laketender/store/store';
import {
  ForbiddenException,
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { concatMap, defer, lastValueFrom, type Observable } from 'rxjs';
import { z } from 'zod';
import type { AuthenticatedRequest } from './access.ts';

type Answer = Record<string, unknown>;

const WITHHELD = 'The table has masks, so only an admin is told.';

const text = (value: unknown): unknown => (typeof value === 'string' ? WITHHELD : value);
const list = (value: unknown): unknown => (Array.isArray(value) ? [] : value);

/** The replacement for each response field that can reveal a masked value. */
const VALUE_REPLACEMENTS: Record<string, (value: unknown, owner: Answer) => unknown> = {
  evidence: text,
  error: text,
  message: text,
  unchecked: list,
  examples: list,
  skipping: list,
  checksum: () => '',
};
const REPLACEMENTS: Record<Secrecy, typeof VALUE_REPLACEMENTS> = {
  values: VALUE_REPLACEMENTS,
  names: {
    ...VALUE_REPLACEMENTS,
    reason: text,
    cause: text,
    progress: text,
    engineReason: text,
    observationError: text,
    remedy: text,
    plans: list,
    partitions: list,
    recovered: list,
    summary: (_, { rule }) => `It has the finding ${String(rule)}.`,
    // A page also has a `next` field, its cursor, which must stay.
    next: (value, owner) => ('items' in owner ? value : text(value)),
  },
};

/** Removes what masks hide from responses about table services: jobs, decisions, findings and alerts. */
@Injectable()
export class MaskingInterceptor implements NestInterceptor {
  constructor(private readonly store: Store) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
    if (request.caller.role === 'admin') return next.handle();
    return next.handle().pipe(concatMap((answer) => this.maskedAnswer(answer, request)));
  }

  private async maskedAnswer(answer: unknown, request: AuthenticatedRequest): Promise<unknown> {
    const named = await tableNamedBy(request, this.store);
    const ids = new Set([...(named ? [named] : []), ...tableIdsIn(answer)]);
    const secrecies = await this.store.masks.secrecyOf([...ids]);
    const masked = (value: unknown, outer: Secrecy | undefined): unknown => {
      if (Array.isArray(value)) return value.map((item) => masked(item, outer));
      if (!isObject(value)) return value;
      const secrecy = secrecies.get(tableIdOf(value) ?? '') ?? outer;
      const replacements = secrecy ? REPLACEMENTS[secrecy] : {};
      return Object.fromEntries(
        Object.entries(value).map(([name, field]) => [
          name,
          Object.hasOwn(replacements, name) ? replacements[name]!(field, value) : masked(field, secrecy),
        ]),
      );
    };
    return secrecies.size === 0 ? answer : masked(answer, secrecies.get(named ?? ''));
  }
}

/**
 * Returns an interceptor that refuses callers below admin if the route's table has one of the `secrecies`. It
 * asks again after the route has run, since a masked column can have been renamed meanwhile.
 */
export function adminsOnlyIfMasked(
  what: string,
  ...secrecies: Secrecy[]
): new (store: Store) => NestInterceptor {
  @Injectable()
  class SecrecyCheck implements NestInterceptor {
    constructor(private readonly store: Store) {}

    async intercept(context: ExecutionContext, next: CallHandler<unknown>): Promise<Observable<unknown>> {
      const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
      const id = request.caller.role === 'admin' ? undefined : await tableNamedBy(request, this.store);
      if (id === undefined) return next.handle();
      await this.check(id);
      return defer(() => lastValueFrom(next.handle()).finally(() => this.check(id)));
    }

    private async check(id: string): Promise<void> {
      const secrecy = (await this.store.masks.secrecyOf([id])).get(id);
      if (secrecy && secrecies.includes(secrecy))
        throw new ForbiddenException(`${what} can tell what the table's masks hide, so this is for admins.`);
    }
  }
  return SecrecyCheck;
}

/** Returns the `id` in the route's path, if it is well formed. */
export function idInRoute({ params }: AuthenticatedRequest): string | undefined {
  return z
    .uuid()
    .safeParse((params as { id?: string }).id)
    .data?.toLowerCase();
}

async function tableNamedBy(request: AuthenticatedRequest, store: Store): Promise<string | undefined> {
  const id = idInRoute(request);
  if (id === undefined || request.routeOptions.url?.startsWith('/api/v1/tables/')) return id;
  return store.jobHistory.tableIdOf(id);
}

/** Returns the table's id if `value` is a table, or an object with a `table` field. */
function tableIdOf(value: Answer): string | undefined {
  const table = 'observation' in value ? value : value.table;
  return isObject(table) && typeof table.id === 'string' ? table.id : undefined;
}

function tableIdsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(tableIdsIn);
  if (!isObject(value)) return [];
  const id = tableIdOf(value);
  return id === undefined ? Object.values(value).flatMap(tableIdsIn) : [id];
}

function isObject(value: unknown): value is Answer {
  return typeof value === 'object' && value !== null;
}
