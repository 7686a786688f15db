import type { OwnedResource } from '@laketender/store/repositories/ownership-repository';
import { Store } from '@laketender/store/store';
import {
  ForbiddenException,
  Injectable,
  NotFoundException,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import {
  ACCESS,
  CONCERN,
  NO_TOKEN,
  ROLES_WITH,
  type Access,
  type AuthenticatedRequest,
  type Concern,
} from './access.ts';

/** The route parameter that names each kind of resource. */
const PARAMETER_OF: Record<OwnedResource, 'id' | 'name'> = {
  table: 'id',
  job: 'id',
  ingestion: 'id',
  pipeline: 'id',
  projection: 'id',
  snapshot: 'name',
  schedule: 'name',
  view: 'name',
};

@Injectable()
export class AccessGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly store: Store,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const access = this.reflector.get<Access | undefined>(ACCESS, context.getHandler());
    if (access === undefined) throw new Error(`The route ${context.getHandler().name} declares no role.`);
    if (access === 'public') return true;

    const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
    if (!request.identity) throw new UnauthorizedException(request.refusal ?? NO_TOKEN);
    const { name, role, teams } = request.identity;
    if (!ROLES_WITH[access].includes(role)) {
      const needed = ROLES_WITH[access].join(' or ');
      throw new ForbiddenException(`This needs the role ${needed}, and the token's role is ${role}.`);
    }
    request.caller = { name, role, teams };
    if (teams) {
      const declared = [context.getHandler(), context.getClass()];
      await this.confine(
        request,
        teams,
        this.reflector.getAllAndOverride<Concern | undefined>(CONCERN, declared),
      );
    }
    return true;
  }

  /**
   * Refuses a caller who is confined to teams access to anything outside them. Another team's resource gets
   * the same 404 as one that does not exist.
   */
  private async confine(
    { params }: AuthenticatedRequest,
    teams: string[],
    concern: Concern | undefined,
  ): Promise<void> {
    if (concern === undefined)
      throw new ForbiddenException('This concerns the whole fleet, and the caller is confined to teams.');
    if (concern === 'own teams') return;
    const by = PARAMETER_OF[concern];
    const key = (params as Record<string, string>)[by]!;
    if (!(await this.store.ownership.belongsTo(teams, concern, key)))
      throw new NotFoundException(
        `No ${concern} of the caller's teams has the ${by} ${JSON.stringify(key)}.`,
      );
  }
}
