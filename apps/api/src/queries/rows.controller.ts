import {
  answerSchema,
  feedPageSchema,
  feedQuerySchema,
  previewQuerySchema,
  type Answer,
  type FeedPage,
  type FeedQuery,
  type PreviewQuery,
} from '@laketender/contracts/queries';
import { Controller, Get, Query } from '@nestjs/common';
import { Allow, Concerns } from '../auth/access.ts';
import { CurrentRequestContext, type RequestContext } from '../auth/request-context.ts';
import { Answers, Id } from '../http/route.ts';
import { RowsService } from './rows.service.ts';

@Controller('api/v1/tables/:id')
@Concerns('table')
export class RowsController {
  constructor(private readonly rows: RowsService) {}

  @Get('rows')
  @Allow('viewer')
  @Answers(200, answerSchema, "Preview some of a table's rows, masked for everyone below admin")
  preview(
    @Id() id: string,
    @Query({ schema: previewQuerySchema }) query: PreviewQuery,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<Answer> {
    return this.rows.preview(id, query, context);
  }

  @Get('incremental')
  @Allow('viewer')
  @Answers(200, feedPageSchema, 'List the rows that a range of commits wrote')
  incremental(
    @Id() id: string,
    @Query({ schema: feedQuerySchema }) query: FeedQuery,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<FeedPage> {
    return this.rows.feed('incremental', id, query, context);
  }

  @Get('changes')
  @Allow('viewer')
  @Answers(
    200,
    feedPageSchema,
    'List the inserts, updates and deletes of a range of commits, with their images',
  )
  changes(
    @Id() id: string,
    @Query({ schema: feedQuerySchema }) query: FeedQuery,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<FeedPage> {
    return this.rows.feed('changes', id, query, context);
  }
}
