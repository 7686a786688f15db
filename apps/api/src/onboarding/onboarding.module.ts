import { Module } from '@nestjs/common';
import { SchedulerModule } from '../scheduler/scheduler.module.ts';
import { OnboardingController } from './onboarding.controller.ts';
import { OnboardingService } from './onboarding.service.ts';

@Module({ imports: [SchedulerModule], controllers: [OnboardingController], providers: [OnboardingService] })
export class OnboardingModule {}
