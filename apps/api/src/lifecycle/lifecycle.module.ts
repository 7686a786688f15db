import { Global, Module } from '@nestjs/common';
import { BackgroundTasks } from './background-tasks.ts';
import { Shutdown } from './shutdown.ts';

@Global()
@Module({ providers: [BackgroundTasks, Shutdown], exports: [BackgroundTasks, Shutdown] })
export class LifecycleModule {}
