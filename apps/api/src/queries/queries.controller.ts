import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  answerSchema,
  catalogEntrySchema,
  catalogQuerySchema,
  columnSchema,
  columnsQuerySchema,
  newQuerySchema,
  pastQuerySchema,
  type Answer,
  type CatalogEntry,
  type CatalogQuery,
  type Column,
  type NewQuery,
  type PastQuery,
} from '@laketender/contracts/queries';
import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { Allow, Concerns } from '../auth/access.ts';
import { CurrentRequestContext, type RequestContext } from '../auth/request-context.ts';
import { Answers } from '../http/route.ts';
import { QueriesService } from './queries.service.ts';

@Controller('api/v1')
@Concerns('own teams')
export class QueriesController {
  constructor(private readonly queries: QueriesService) {}

  // The method's name is part of the operation's id in the OpenAPI document.
  @Post('query')
  @Allow('reader')
  @Answers(200, answerSchema, 'Run a SELECT over the tables, snapshots and views that the caller may read')
  ask(
    @Body({ schema: newQuerySchema }) query: NewQuery,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<Answer> {
    return this.queries.run({ ...query, isListed: true }, context);
  }

  @Get('queries')
  @Allow('reader')
  @Answers(200, pageOf(pastQuerySchema), "List the caller's own queries, newest first")
  history(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentRequestContext() { identity }: RequestContext,
  ): Promise<Page<PastQuery>> {
    return this.queries.history(identity, query);
  }

  @Get('catalog')
  @Allow('reader')
  @Answers(
    200,
    pageOf(catalogEntrySchema),
    'Search the names that the caller may read. `limit` is for each kind',
  )
  catalog(
    @Query({ schema: catalogQuerySchema }) query: CatalogQuery,
    @CurrentRequestContext() { identity }: RequestContext,
  ): Promise<Page<CatalogEntry>> {
    return this.queries.catalog(identity, query);
  }

  @Get('catalog/columns')
  @Allow('reader')
  @Answers(200, pageOf(columnSchema), 'List the columns of a table, snapshot or view, as a query sees them')
  columns(
    @Query({ schema: columnsQuerySchema }) { name }: { name: string },
    @CurrentRequestContext() context: RequestContext,
  ): Promise<Page<Column>> {
    return this.queries.columnsOf(name, context);
  }
}
