import {
  deadLetterSchema,
  letterChoiceSchema,
  letterCountSchema,
  replaySchema,
  type DeadLetter,
  type LetterChoice,
  type LetterCount,
  type Replay,
} from '@laketender/contracts/ingestions';
import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { Allow, Concerns } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { DeadLettersService } from './dead-letters.service.ts';

/** A dead letter holds a row that no mask covers, so these routes are for admins. */
@Controller('api/v1/ingestions/:id/dead-letters')
@Concerns('ingestion')
export class DeadLettersController {
  constructor(private readonly letters: DeadLettersService) {}

  @Get()
  @Allow('admin')
  @Answers(200, pageOf(deadLetterSchema), 'List the records that did not parse or fit, oldest first')
  list(@Id() id: string, @Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<DeadLetter>> {
    return this.letters.list(id, query);
  }

  @Post('replay')
  @Allow('admin')
  @Answers(202, letterCountSchema, 'Put dead letters into the next batch')
  replay(@Id() id: string, @Body({ schema: replaySchema }) replay: Replay): Promise<LetterCount> {
    return this.letters.replay(id, replay);
  }

  @Post('discard')
  @Allow('admin')
  @Answers(200, letterCountSchema, 'Delete dead letters')
  discard(
    @Id() id: string,
    @Body({ schema: letterChoiceSchema }) choice: LetterChoice,
  ): Promise<LetterCount> {
    return this.letters.discard(id, choice);
  }
}
