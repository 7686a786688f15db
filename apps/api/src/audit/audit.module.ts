import { Global, Module } from '@nestjs/common';
import { AuditController } from './audit.controller.ts';
import { Audit } from './audit.ts';
import { RequestAuditor } from './request-auditor.ts';

@Global()
@Module({ controllers: [AuditController], providers: [Audit, RequestAuditor], exports: [Audit] })
export class AuditModule {}
