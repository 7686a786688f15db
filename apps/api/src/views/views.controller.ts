import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import type { Caller } from '@laketender/contracts/tokens';
import {
  maskingChangeSchema,
  maskingSchema,
  newViewSchema,
  viewSchema,
  viewSettingsSchema,
  type Masking,
  type MaskingChange,
  type NewView,
  type View,
  type ViewSettings,
} from '@laketender/contracts/views';
import { Body, Controller, Delete, Get, Post, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { CurrentRequestContext, type RequestContext } from '../auth/request-context.ts';
import { Answers, Id, RelationName } from '../http/route.ts';
import { ViewsService } from './views.service.ts';

@Controller('api/v1')
export class ViewsController {
  constructor(private readonly views: ViewsService) {}

  @Post('views')
  @Allow('admin')
  @Concerns('own teams')
  @Answers(201, viewSchema, 'Make a guarded view')
  create(
    @Body({ schema: newViewSchema }) view: NewView,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<View> {
    return this.views.create(view, context);
  }

  @Get('views')
  @Allow('admin')
  @Concerns('own teams')
  @Answers(200, pageOf(viewSchema), 'List the guarded views')
  list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<View>> {
    return this.views.list(query, caller);
  }

  @Get('views/:name')
  @Allow('admin')
  @Concerns('view')
  @Answers(200, viewSchema, 'Get a guarded view')
  get(@RelationName() name: string): Promise<View> {
    return this.views.get(name);
  }

  @Put('views/:name')
  @Allow('admin')
  @Concerns('view')
  @Answers(200, viewSchema, 'Replace what a view shows, and to whom')
  replace(
    @RelationName() name: string,
    @Body({ schema: viewSettingsSchema }) view: ViewSettings,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<View> {
    return this.views.replace(name, view, context);
  }

  @Delete('views/:name')
  @Allow('admin')
  @Concerns('view')
  @Answers(204, undefined, 'Delete a guarded view')
  remove(@RelationName() name: string): Promise<void> {
    return this.views.remove(name);
  }

  @Get('tables/:id/masks')
  @Allow('viewer')
  @Concerns('table')
  @Answers(200, maskingSchema, 'Get the masks that a table has for everyone below admin')
  masks(@Id() id: string, @CurrentCaller() { role }: Caller): Promise<Masking> {
    return this.views.masksOf(id, role === 'admin');
  }

  @Put('tables/:id/masks')
  @Allow('admin')
  @Concerns('table')
  @Answers(200, maskingSchema, "Replace a table's masks")
  setMasks(
    @Id() id: string,
    @Body({ schema: maskingChangeSchema }) masking: MaskingChange,
    @CurrentRequestContext() context: RequestContext,
  ): Promise<Masking> {
    return this.views.setMasks(id, masking, context);
  }
}
