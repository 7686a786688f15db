import { DerivationRepository } from './repositories/derivation-repository.ts';
import { DiagnosisRepository } from './repositories/diagnosis-repository.ts';
import { IngestionRepository } from './repositories/ingestion-repository.ts';
import { JobLogRepository } from './repositories/job-log-repository.ts';
import { JobRepository } from './repositories/job-repository.ts';
import { MaskRepository } from './repositories/mask-repository.ts';
import { ObservationRepository } from './repositories/observation-repository.ts';
import { QueryRepository } from './repositories/query-repository.ts';
import { SampleRepository } from './repositories/sample-repository.ts';
import { ScheduleRepository } from './repositories/schedule-repository.ts';
import { TableRepository } from './repositories/table-repository.ts';
import { WorkerRepository } from './repositories/worker-repository.ts';
import { databaseNow, type Db } from './sql.ts';
import type { Announce } from './tasks/kinds.ts';

/** Every repository, on the database's client or on one transaction. */
export class Repositories {
  readonly tables: TableRepository;
  readonly observations: ObservationRepository;
  readonly schedules: ScheduleRepository;
  readonly diagnoses: DiagnosisRepository;
  readonly samples: SampleRepository;
  readonly jobs: JobRepository;
  readonly logs: JobLogRepository;
  readonly workers: WorkerRepository;
  readonly queries: QueryRepository;
  readonly ingestions: IngestionRepository;
  readonly derivations: DerivationRepository;
  readonly masks: MaskRepository;

  constructor(
    readonly db: Db,
    readonly announce: Announce,
  ) {
    this.tables = new TableRepository(db, announce);
    this.observations = new ObservationRepository(db, announce);
    this.schedules = new ScheduleRepository(db, announce);
    this.diagnoses = new DiagnosisRepository(db, announce);
    this.samples = new SampleRepository(db, announce);
    this.jobs = new JobRepository(db, announce);
    this.logs = new JobLogRepository(db, announce);
    this.workers = new WorkerRepository(db, announce);
    this.queries = new QueryRepository(db, announce);
    this.ingestions = new IngestionRepository(db, announce);
    this.derivations = new DerivationRepository(db, announce);
    this.masks = new MaskRepository(db, announce);
  }

  now(): Promise<Date> {
    return databaseNow(this.db);
  }
}
