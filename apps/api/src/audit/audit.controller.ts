import {
  auditEntrySchema,
  auditQuerySchema,
  type AuditEntry,
  type AuditQuery,
} from '@laketender/contracts/audit';
import { pageOf, type Page } from '@laketender/contracts/paging';
import { Controller, Get, Query } from '@nestjs/common';
import { Allow } from '../auth/access.ts';
import { Answers } from '../http/route.ts';
import { Audit } from './audit.ts';

@Controller('api/v1/audit')
export class AuditController {
  constructor(private readonly audit: Audit) {}

  @Get()
  @Allow('admin')
  @Answers(200, pageOf(auditEntrySchema), 'List changes and attempts at them, newest first')
  list(@Query({ schema: auditQuerySchema }) query: AuditQuery): Promise<Page<AuditEntry>> {
    return this.audit.list(query);
  }
}
