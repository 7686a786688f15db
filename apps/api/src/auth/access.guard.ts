import {
  ForbiddenException,
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { ACCESS, NO_TOKEN, ROLES_WITH, type Access, type AuthenticatedRequest } from './access.ts';

@Injectable()
export class AccessGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext): boolean {
    const access = this.reflector.get<Access | undefined>(ACCESS, context.getHandler());
    if (access === undefined) throw new Error(`The route ${context.getHandler().name} declares no role.`);
    if (access === 'public') return true;

    const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
    if (!request.identity) throw new UnauthorizedException(request.refusal ?? NO_TOKEN);
    const { name, role } = request.identity;
    if (!ROLES_WITH[access].includes(role)) {
      const needed = ROLES_WITH[access].join(' or ');
      throw new ForbiddenException(`This needs the role ${needed}, and the token's role is ${role}.`);
    }
    request.caller = { name, role };
    return true;
  }
}
