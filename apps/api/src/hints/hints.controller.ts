import { hintAnswerSchema, hintSchema, type Hint, type HintAnswer } from '@laketender/contracts';
import { Body, Controller, Post } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { Allow } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { HintsService } from './hints.service.ts';

@Controller('api/v1/hints')
export class HintsController {
  constructor(private readonly hints: HintsService) {}

  @Post()
  @Allow('writer')
  @ApiHeader({
    name: 'HUDI-CALLBACK-KEY',
    required: false,
    description: 'The token, in place of `Authorization`.',
  })
  @Answers(200, hintAnswerSchema, "Take Hudi's commit callback, and look at that table now")
  take(@Body({ schema: hintSchema }) hint: Hint): Promise<HintAnswer> {
    return this.hints.take(hint);
  }
}
