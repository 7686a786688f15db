import { pageOf, pageQuerySchema, type Page, type PageQuery } from '@laketender/contracts/paging';
import {
  profileChangeSchema,
  profileSchema,
  profileVersionSchema,
  revertSchema,
  type Profile,
  type ProfileChange,
  type ProfileContent,
  type Revert,
  type Revision,
} from '@laketender/contracts/profiles';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Delete, Get, Post, Put, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Name } from '../http/route.ts';
import { ProfilesService } from './profiles.service.ts';

@Controller('api/v1/profiles')
export class ProfilesController {
  constructor(private readonly profiles: ProfilesService) {}

  @Get()
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(profileSchema), 'List profiles by name')
  list(
    @Query({ schema: pageQuerySchema }) query: PageQuery,
    @CurrentCaller() caller: Caller,
  ): Promise<Page<Profile>> {
    return this.profiles.list(query, caller);
  }

  @Get(':name')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, profileSchema, 'Get a profile')
  get(@Name() name: string, @CurrentCaller() caller: Caller): Promise<Profile> {
    return this.profiles.get(name, caller);
  }

  @Put(':name')
  @Allow('operator')
  @Answers(200, profileSchema, 'Make a profile, or its next version')
  save(
    @Name() name: string,
    @Body({ schema: profileChangeSchema }) body: ProfileChange,
    @CurrentCaller() caller: Caller,
  ): Promise<Profile> {
    return this.profiles.save(name, body, caller);
  }

  @Delete(':name')
  @Allow('operator')
  @Answers(204, undefined, 'Delete a profile that no table has')
  remove(@Name() name: string): Promise<void> {
    return this.profiles.remove(name);
  }

  @Get(':name/versions')
  @Allow('viewer')
  @Concerns('own teams')
  @Answers(200, pageOf(profileVersionSchema), "List a profile's versions, newest first")
  versions(
    @Name() name: string,
    @Query({ schema: pageQuerySchema }) query: PageQuery,
  ): Promise<Page<Revision<ProfileContent>>> {
    return this.profiles.revisions(name, query);
  }

  @Post(':name/revert')
  @Allow('operator')
  @Answers(200, profileSchema, 'Save an earlier version as the next')
  revert(
    @Name() name: string,
    @Body({ schema: revertSchema }) body: Revert,
    @CurrentCaller() caller: Caller,
  ): Promise<Profile> {
    return this.profiles.revert(name, body.version, caller);
  }
}
