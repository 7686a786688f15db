import { AlertRepository } from './repositories/alert-repository.ts';
import { AuditRepository } from './repositories/audit-repository.ts';
import { CatalogRepository } from './repositories/catalog-repository.ts';
import { CheckRepository } from './repositories/check-repository.ts';
import { ConsumerRepository } from './repositories/consumer-repository.ts';
import { DeadLetterRepository } from './repositories/dead-letter-repository.ts';
import { DeliveryRepository } from './repositories/delivery-repository.ts';
import { DerivationRepository } from './repositories/derivation-repository.ts';
import { DiagnosisRepository } from './repositories/diagnosis-repository.ts';
import { DiscoveryRepository } from './repositories/discovery-repository.ts';
import { EventRepository } from './repositories/event-repository.ts';
import { FleetRepository } from './repositories/fleet-repository.ts';
import { IngestionRepository } from './repositories/ingestion-repository.ts';
import { IngestionRunRepository } from './repositories/ingestion-run-repository.ts';
import { JobHistoryRepository } from './repositories/job-history-repository.ts';
import { JobLogRepository } from './repositories/job-log-repository.ts';
import { JobRepository } from './repositories/job-repository.ts';
import { JobTallyRepository } from './repositories/job-tally-repository.ts';
import { MaskRepository } from './repositories/mask-repository.ts';
import { ObservationRepository } from './repositories/observation-repository.ts';
import { OutboxRepository } from './repositories/outbox-repository.ts';
import { OwnershipRepository } from './repositories/ownership-repository.ts';
import { ProfileRepository } from './repositories/profile-repository.ts';
import { ProjectionRepository } from './repositories/projection-repository.ts';
import { QueryRepository } from './repositories/query-repository.ts';
import { RefreshOrderRepository } from './repositories/refresh-order-repository.ts';
import { RefreshRepository } from './repositories/refresh-repository.ts';
import { RetentionRepository } from './repositories/retention-repository.ts';
import { SampleRepository } from './repositories/sample-repository.ts';
import { ScheduleRepository } from './repositories/schedule-repository.ts';
import { SessionRepository } from './repositories/session-repository.ts';
import { SnapshotPinRepository } from './repositories/snapshot-pin-repository.ts';
import { SnapshotRepository } from './repositories/snapshot-repository.ts';
import { SnapshotScheduleRepository } from './repositories/snapshot-schedule-repository.ts';
import { SuggestionRepository } from './repositories/suggestion-repository.ts';
import { TablePathRepository } from './repositories/table-path-repository.ts';
import { TableRepository } from './repositories/table-repository.ts';
import { TableSettingsRepository } from './repositories/table-settings-repository.ts';
import { TokenRepository } from './repositories/token-repository.ts';
import { ViewRepository } from './repositories/view-repository.ts';
import { WebhookRepository } from './repositories/webhook-repository.ts';
import { WorkerRepository } from './repositories/worker-repository.ts';
import { databaseNow, type Db } from './sql/statements.ts';
import type { Announce } from './tasks/kinds.ts';

/** Every repository, on the database's client or on one transaction. */
export class Repositories {
  readonly tables: TableRepository;
  readonly tableSettings: TableSettingsRepository;
  readonly tablePaths: TablePathRepository;
  readonly profiles: ProfileRepository;
  readonly discoveries: DiscoveryRepository;
  readonly observations: ObservationRepository;
  readonly schedules: ScheduleRepository;
  readonly diagnoses: DiagnosisRepository;
  readonly samples: SampleRepository;
  readonly fleet: FleetRepository;
  readonly jobs: JobRepository;
  readonly jobHistory: JobHistoryRepository;
  readonly jobTallies: JobTallyRepository;
  readonly logs: JobLogRepository;
  readonly workers: WorkerRepository;
  readonly catalog: CatalogRepository;
  readonly queries: QueryRepository;
  readonly views: ViewRepository;
  readonly masks: MaskRepository;
  readonly checks: CheckRepository;
  readonly consumers: ConsumerRepository;
  readonly snapshots: SnapshotRepository;
  readonly snapshotPins: SnapshotPinRepository;
  readonly snapshotSchedules: SnapshotScheduleRepository;
  readonly ingestions: IngestionRepository;
  readonly ingestionRuns: IngestionRunRepository;
  readonly deadLetters: DeadLetterRepository;
  readonly derivations: DerivationRepository;
  readonly refreshes: RefreshRepository;
  readonly refreshOrder: RefreshOrderRepository;
  readonly projections: ProjectionRepository;
  readonly suggestions: SuggestionRepository;
  readonly outbox: OutboxRepository;
  readonly events: EventRepository;
  readonly alerts: AlertRepository;
  readonly webhooks: WebhookRepository;
  readonly deliveries: DeliveryRepository;
  readonly tokens: TokenRepository;
  readonly sessions: SessionRepository;
  readonly ownership: OwnershipRepository;
  readonly audit: AuditRepository;
  readonly retention: RetentionRepository;

  constructor(
    private readonly db: Db,
    protected readonly announce: Announce,
  ) {
    this.tables = new TableRepository(db, announce);
    this.tableSettings = new TableSettingsRepository(db, announce);
    this.tablePaths = new TablePathRepository(db, announce);
    this.profiles = new ProfileRepository(db, announce);
    this.discoveries = new DiscoveryRepository(db, announce);
    this.observations = new ObservationRepository(db, announce);
    this.schedules = new ScheduleRepository(db, announce);
    this.diagnoses = new DiagnosisRepository(db, announce);
    this.samples = new SampleRepository(db, announce);
    this.fleet = new FleetRepository(db, announce);
    this.jobs = new JobRepository(db, announce);
    this.jobHistory = new JobHistoryRepository(db, announce);
    this.jobTallies = new JobTallyRepository(db, announce);
    this.logs = new JobLogRepository(db, announce);
    this.workers = new WorkerRepository(db, announce);
    this.catalog = new CatalogRepository(db, announce);
    this.queries = new QueryRepository(db, announce);
    this.views = new ViewRepository(db, announce);
    this.masks = new MaskRepository(db, announce);
    this.checks = new CheckRepository(db, announce);
    this.consumers = new ConsumerRepository(db, announce);
    this.snapshots = new SnapshotRepository(db, announce);
    this.snapshotPins = new SnapshotPinRepository(db, announce);
    this.snapshotSchedules = new SnapshotScheduleRepository(db, announce);
    this.ingestions = new IngestionRepository(db, announce);
    this.ingestionRuns = new IngestionRunRepository(db, announce);
    this.deadLetters = new DeadLetterRepository(db, announce);
    this.derivations = new DerivationRepository(db, announce);
    this.refreshes = new RefreshRepository(db, announce);
    this.refreshOrder = new RefreshOrderRepository(db, announce);
    this.projections = new ProjectionRepository(db, announce);
    this.suggestions = new SuggestionRepository(db, announce);
    this.outbox = new OutboxRepository(db, announce);
    this.events = new EventRepository(db, announce);
    this.alerts = new AlertRepository(db, announce);
    this.webhooks = new WebhookRepository(db, announce);
    this.deliveries = new DeliveryRepository(db, announce);
    this.tokens = new TokenRepository(db, announce);
    this.sessions = new SessionRepository(db, announce);
    this.ownership = new OwnershipRepository(db, announce);
    this.audit = new AuditRepository(db, announce);
    this.retention = new RetentionRepository(db, announce);
  }

  /** Reads the database's clock. */
  now(): Promise<Date> {
    return databaseNow(this.db);
  }
}
