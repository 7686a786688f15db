import { Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { AccessGuard } from './access.guard.ts';
import { Authenticator } from './authenticator.ts';
import { RateLimits } from './rate-limits.ts';
import { SessionsController } from './sessions.controller.ts';
import { SessionsService } from './sessions.service.ts';
import { TokensController } from './tokens.controller.ts';
import { TokensService } from './tokens.service.ts';

@Module({
  controllers: [TokensController, SessionsController],
  providers: [
    Authenticator,
    RateLimits,
    SessionsService,
    TokensService,
    { provide: APP_GUARD, useClass: AccessGuard },
  ],
})
export class AuthModule {}
