import type { Caller, Role } from '@laketender/contracts/tokens';
import type { OwnedResource } from '@laketender/store/repositories/ownership-repository';
import { applyDecorators, createParamDecorator, SetMetadata } from '@nestjs/common';
import { ApiBearerAuth, ApiExtension } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';

/** The minimum access level that a caller needs for a route. */
export type Access = 'public' | 'any' | 'writer' | 'reader' | 'viewer' | 'operator' | 'admin';

export const ACCESS = Symbol('Access');

/**
 * The kind of resource that a route's path names. If the caller is confined to teams, the resource must
 * belong to one of them. With `own teams`, the handler itself filters by the caller's teams.
 */
export type Concern = OwnedResource | 'own teams';

export const CONCERN = Symbol('Concern');

export const ROLES_WITH: Record<Exclude<Access, 'public'>, readonly Role[]> = {
  any: ['writer', 'reader', 'viewer', 'operator', 'admin'],
  writer: ['writer', 'operator', 'admin'],
  reader: ['reader', 'viewer', 'operator', 'admin'],
  viewer: ['viewer', 'operator', 'admin'],
  operator: ['operator', 'admin'],
  admin: ['admin'],
};

export const NO_TOKEN = 'Send a token as `Authorization: Bearer TOKEN`.';

export interface Identity extends Caller {
  kind: 'token' | 'session';
  /** A token's id, or a person's subject at the identity provider. */
  id: string | null;
  sessionId?: string;
}

export type Identification = { identity: Identity } | { refusal: string };

declare module 'fastify' {
  interface FastifyRequest {
    identity?: Identity;
    /** Why the request's token was rejected. */
    refusal?: string;
  }
}

export type AuthenticatedRequest = FastifyRequest & { caller: Caller };

/** Declares who may call a route. A route without it is closed to everyone. */
export function Allow(access: Access): MethodDecorator {
  const token = access === 'public' ? [] : [ApiBearerAuth()];
  return applyDecorators(SetMetadata(ACCESS, access), ApiExtension('x-role', access), ...token);
}

/**
 * Opens a route, or a whole controller, to callers who are confined to teams. Routes without this decorator
 * are closed to those callers.
 */
export function Concerns(concern: Concern): MethodDecorator & ClassDecorator {
  return SetMetadata(CONCERN, concern);
}

export const CurrentCaller = createParamDecorator(
  (_data: unknown, context) => context.switchToHttp().getRequest<AuthenticatedRequest>().caller,
);
