import { hintAnswerSchema, hintSchema, type Hint, type HintAnswer } from '@laketender/contracts/hints';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Post } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { HintsService } from './hints.service.ts';

@Controller('api/v1/hints')
@Concerns('own teams')
export class HintsController {
  constructor(private readonly hints: HintsService) {}

  @Post()
  @Allow('writer')
  @ApiHeader({
    name: 'HUDI-CALLBACK-KEY',
    required: false,
    description: 'The token, in place of `Authorization`.',
  })
  @Answers(200, hintAnswerSchema, "Take Hudi's commit callback, and observe that table now")
  take(@Body({ schema: hintSchema }) hint: Hint, @CurrentCaller() caller: Caller): Promise<HintAnswer> {
    return this.hints.take(hint, caller);
  }
}
