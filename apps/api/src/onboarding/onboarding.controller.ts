import {
  pastedSettingsSchema,
  settingsCheckSchema,
  writerSettingsQuerySchema,
  writerSettingsSchema,
  type PastedSettings,
  type SettingsCheck,
  type WriterSettings,
  type WriterSettingsQuery,
} from '@laketender/contracts/onboarding';
import type { Caller } from '@laketender/contracts/tokens';
import { Body, Controller, Get, Post, Query } from '@nestjs/common';
import { Allow, Concerns, CurrentCaller } from '../auth/access.ts';
import { Answers, Id } from '../http/route.ts';
import { OnboardingService } from './onboarding.service.ts';

@Controller('api/v1/tables/:id/writer-settings')
@Concerns('table')
export class OnboardingController {
  constructor(private readonly onboarding: OnboardingService) {}

  @Get()
  @Allow('viewer')
  @Answers(200, writerSettingsSchema, "Give the settings to paste into a table's writers")
  settings(
    @Id() id: string,
    @Query({ schema: writerSettingsQuerySchema }) query: WriterSettingsQuery,
  ): Promise<WriterSettings> {
    return this.onboarding.settingsFor(id, query);
  }

  @Post('check')
  @Allow('viewer')
  @Answers(200, settingsCheckSchema, "Check a writer's settings against the table's")
  check(
    @Id() id: string,
    @Body({ schema: pastedSettingsSchema }) body: PastedSettings,
    @CurrentCaller() caller: Caller,
  ): Promise<SettingsCheck> {
    return this.onboarding.check(id, body, caller);
  }
}
