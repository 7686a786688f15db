import {
  appliedSchema,
  applyQuerySchema,
  type Applied,
  type ApplyQuery,
} from '@laketender/contracts/configuration';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Put, Query, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Allow, CurrentCaller } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { ConfigurationService } from './configuration.service.ts';
import { fromYaml, toYaml, YAML } from './yaml.ts';

@Controller('api/v1/configuration')
export class ConfigurationController {
  constructor(private readonly configuration: ConfigurationService) {}

  @Get()
  @Allow('admin')
  @ApiResponse({ status: 200, content: { [YAML]: { schema: { type: 'string' } } } })
  @Answers(200, undefined, 'Export profiles, tables, discoveries and webhooks as YAML')
  async export(@Res() reply: FastifyReply): Promise<void> {
    const yaml = toYaml(await this.configuration.export());
    await reply.type(`${YAML}; charset=utf-8`).send(yaml);
  }

  @Put()
  @Allow('admin')
  @ApiConsumes(YAML)
  @ApiBody({ schema: { type: 'object', description: 'As the export gives it.' } })
  @Answers(200, appliedSchema, 'Apply such a document')
  apply(
    @Body() body: unknown,
    @Query({ schema: applyQuerySchema }) query: ApplyQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Applied> {
    return this.configuration.apply(fromYaml(body), query, caller);
  }
}
