import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  newSessionSchema,
  sessionSchema,
  signInMethodsSchema,
  signInStartSchema,
  signOutSchema,
  startedSessionSchema,
  type NewSession,
  type Session,
  type SignInMethods,
  type SignInStart,
  type SignOut,
  type StartedSession,
} from '@laketender/contracts/sessions';
import { Body, Controller, Delete, Get, Post, Query, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Answers, Id } from '../http/route.ts';
import { Allow, Concerns } from './access.ts';
import { SessionsService } from './sessions.service.ts';

@Controller('api/v1')
export class SessionsController {
  constructor(private readonly sessions: SessionsService) {}

  @Get('sign-in')
  @Allow('public')
  @Answers(200, signInMethodsSchema, 'The ways to sign in besides a token')
  methods(): SignInMethods {
    return this.sessions.methods();
  }

  @Get('sign-in/oidc')
  @Allow('public')
  @Answers(200, signInStartSchema, 'Begin a sign-in with OpenID Connect')
  begin(): Promise<SignInStart> {
    return this.sessions.begin();
  }

  @Post('sessions')
  @Allow('public')
  @Answers(201, startedSessionSchema, "Finish a sign-in with the provider's response")
  start(
    @Body({ schema: newSessionSchema }) body: NewSession,
    @Req() request: FastifyRequest,
  ): Promise<StartedSession> {
    return this.sessions.start(body, request);
  }

  @Post('sign-out')
  @Allow('any')
  @Concerns('own teams')
  @Answers(200, signOutSchema, 'End the calling session')
  signOut(@Req() request: FastifyRequest): Promise<SignOut> {
    return this.sessions.signOut(request);
  }

  @Get('sessions')
  @Allow('admin')
  @Answers(200, pageOf(sessionSchema), 'List who is signed in')
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Session>> {
    return this.sessions.list(query);
  }

  @Delete('sessions/:id')
  @Allow('admin')
  @Answers(204, undefined, "End someone's session")
  end(@Id() id: string): Promise<void> {
    return this.sessions.end(id);
  }
}
