import { Module } from '@nestjs/common';
import { ProfilesController } from './profiles.controller.ts';
import { ProfilesService } from './profiles.service.ts';
import { TablePoliciesController } from './table-policies.controller.ts';
import { TablePolicies } from './table-policies.ts';

@Module({
  controllers: [ProfilesController, TablePoliciesController],
  providers: [ProfilesService, TablePolicies],
  exports: [ProfilesService, TablePolicies],
})
export class ProfilesModule {}
