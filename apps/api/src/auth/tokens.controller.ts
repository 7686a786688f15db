import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  callerSchema,
  issuedTokenSchema,
  newTokenSchema,
  tokenSchema,
  type Caller,
  type IssuedToken,
  type NewToken,
  type Token,
} from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Query } from '@nestjs/common';
import { Answers, Id } from '../http/route.ts';
import { Allow, Concerns, CurrentCaller } from './access.ts';
import { TokensService } from './tokens.service.ts';

@Controller('api/v1')
export class TokensController {
  constructor(private readonly tokens: TokensService) {}

  @Get('me')
  @Allow('any')
  @Concerns('own teams')
  @Answers(200, callerSchema, "The calling token's name, role and teams")
  me(@CurrentCaller() caller: Caller): Caller {
    return caller;
  }

  @Post('tokens')
  @Allow('admin')
  @Answers(201, issuedTokenSchema, 'Issue a token')
  issue(@Body({ schema: newTokenSchema }) body: NewToken): Promise<IssuedToken> {
    return this.tokens.issue(body);
  }

  @Get('tokens')
  @Allow('admin')
  @Answers(200, pageOf(tokenSchema), 'List issued tokens')
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<Token>> {
    return this.tokens.list(query);
  }

  @Delete('tokens/:id')
  @Allow('admin')
  @Answers(204, undefined, 'Revoke a token')
  revoke(@Id() id: string): Promise<void> {
    return this.tokens.revoke(id);
  }
}
