import { Injectable, type CallHandler, type ExecutionContext, type NestInterceptor } from '@nestjs/common';
import { defer, lastValueFrom, type Observable } from 'rxjs';
import type { AuthenticatedRequest } from '../auth/access.ts';
import { idInRoute } from '../auth/masking.ts';
import { Renames } from './renames.ts';

/**
 * Records a table's renames once a route has read its storage, so that the interceptors around this one decide
 * by every rename that the answer can show.
 */
@Injectable()
export class RenameRecorder implements NestInterceptor {
  constructor(private readonly renames: Renames) {}

  intercept(context: ExecutionContext, next: CallHandler<unknown>): Observable<unknown> {
    const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
    const id = idInRoute(request);
    if (request.caller.role === 'admin' || id === undefined) return next.handle();
    return defer(() => lastValueFrom(next.handle()).finally(() => this.renames.recordIfMasked(id)));
  }
}
