import { diagnosisSchema, examinationSchema, type Examination } from '@laketender/contracts/doctor';
import { scoreOf } from '@laketender/policy/score';
import { Store } from '@laketender/store/store';
import { Controller, Get, Post, UseInterceptors } from '@nestjs/common';
import { Allow, Concerns } from '../auth/access.ts';
import { MaskingInterceptor } from '../auth/masking.ts';
import { Answers, Id } from '../http/route.ts';
import { DecisionsService } from './decisions.service.ts';

@Controller('api/v1/tables/:id/examination')
@Concerns('table')
@UseInterceptors(MaskingInterceptor)
export class DoctorController {
  constructor(
    private readonly store: Store,
    private readonly decisions: DecisionsService,
  ) {}

  @Get()
  @Allow('viewer')
  @Answers(200, examinationSchema, "Give a table's health score and findings, and when it was last checked")
  async get(@Id() id: string): Promise<Examination> {
    // This row is read first, so that the findings are no older than the full check that the response names.
    const row = await this.store.diagnoses.find(id);
    const { items: findings } = await this.decisions.findings(id);
    return {
      score: scoreOf(findings),
      findings,
      examinedAt: row?.quickCheckAt && !row.isRereadRequested ? row.quickCheckAt.toISOString() : null,
      checkup: {
        at: row?.fullCheckAt?.toISOString() ?? null,
        isDue: row !== null && (row.holder !== null || row.isFullCheckRequested),
        error: row?.fullCheckError ?? null,
        unchecked: diagnosisSchema.nullable().parse(row?.fullCheck ?? null)?.unchecked ?? [],
      },
    };
  }

  // The method's name is part of the operation's id in the OpenAPI document.
  @Post()
  @Allow('operator')
  @Answers(202, examinationSchema, "Have all the doctor's rules run on a table now")
  async ask(@Id() id: string): Promise<Examination> {
    await this.store.diagnoses.requestFullCheck(id, { afresh: true });
    await this.store.diagnoses.requestQuickCheck(id);
    return this.get(id);
  }
}
