import {
  ForbiddenException,
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { ACCESS, ROLES_WITH, type Access, type AuthenticatedRequest } from './access.ts';
import { TokensService } from './tokens.service.ts';

@Injectable()
export class AccessGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly tokens: TokensService,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const access = this.reflector.get<Access | undefined>(ACCESS, context.getHandler());
    if (access === undefined) throw new Error(`The route ${context.getHandler().name} declares no role.`);
    if (access === 'public') return true;

    const request = context.switchToHttp().getRequest<AuthenticatedRequest>();
    const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (token === undefined)
      throw new UnauthorizedException('Send a token as `Authorization: Bearer TOKEN`.');
    const caller = await this.tokens.identify(token);
    if (!caller) throw new UnauthorizedException('This token is unknown, or has been revoked.');
    if (!ROLES_WITH[access].includes(caller.role)) {
      const needed = ROLES_WITH[access].join(' or ');
      throw new ForbiddenException(`This needs the role ${needed}, and the token's role is ${caller.role}.`);
    }
    request.caller = caller;
    return true;
  }
}
