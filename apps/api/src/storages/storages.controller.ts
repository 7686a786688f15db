import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  storageKindsSchema,
  storageSchema,
  storageSettingsSchema,
  type StorageKinds,
  type StorageSettingsBody,
  type StorageView,
} from '@laketender/contracts/storages';
import { Body, Controller, Delete, Get, Put, Query } from '@nestjs/common';
import { Allow } from '../auth/access.ts';
import { Answers, Name } from '../http/route.ts';
import { StoragesService } from './storages.service.ts';

@Controller('api/v1')
export class StoragesController {
  constructor(private readonly storages: StoragesService) {}

  @Get('storage-kinds')
  @Allow('admin')
  @Answers(200, storageKindsSchema, 'List the kinds of storage, with the fields that each takes')
  kinds(): StorageKinds {
    return this.storages.kinds();
  }

  @Get('storages')
  @Allow('admin')
  @Answers(200, pageOf(storageSchema), 'List the prefixes that have credentials or options')
  list(@Query({ schema: pageQuerySchema }) query: PageQuery): Promise<Page<StorageView>> {
    return this.storages.list(query);
  }

  @Get('storages/:name')
  @Allow('admin')
  @Answers(200, storageSchema, 'Get a storage, without its secrets')
  get(@Name() name: string): Promise<StorageView> {
    return this.storages.get(name);
  }

  @Put('storages/:name')
  @Allow('admin')
  @Answers(200, storageSchema, 'Set the credentials and options of a prefix')
  save(
    @Name() name: string,
    @Body({ schema: storageSettingsSchema }) body: StorageSettingsBody,
  ): Promise<StorageView> {
    return this.storages.save(name, body);
  }

  @Delete('storages/:name')
  @Allow('admin')
  @Answers(204, undefined, "Delete a storage's settings, and keep its tables")
  remove(@Name() name: string): Promise<void> {
    return this.storages.remove(name);
  }
}
