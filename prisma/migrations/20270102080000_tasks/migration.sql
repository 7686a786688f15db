-- A table's row becomes three: its settings, its observation and its schedule. The epoch, which meant "now", becomes a
-- flag or the present time. All leases move to one table, and end here: work that was running is recovered.

CREATE UNIQUE INDEX "tables_id_name_key" ON "tables"("id", "name");
CREATE UNIQUE INDEX "tables_id_name_pool_key" ON "tables"("id", "name", "pool");

CREATE TABLE "table_observations" (
    "tableId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "observedAt" TIMESTAMP(3) NOT NULL,
    "error" TEXT,
    "changedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "summary" JSONB NOT NULL,
    "facts" JSONB,
    "upgradedFrom" INTEGER,
    "type" TEXT NOT NULL DEFAULT '',
    "bytes" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "logBytes" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "smallFiles" INTEGER NOT NULL DEFAULT 0,
    "lastWriteAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "table_observations_pkey" PRIMARY KEY ("tableId", "name")
);
INSERT INTO "table_observations"
SELECT "id", "name", "observedAt", "observationError", "changedAt", "observation", "facts", "upgradedFrom", "type",
    "bytes", "logBytes", "smallFiles", "lastWriteAt"
FROM "tables";
CREATE INDEX "table_observations_logBytes_name_idx" ON "table_observations"("logBytes" DESC, "name");
CREATE INDEX "table_observations_bytes_name_idx" ON "table_observations"("bytes" DESC, "name");
CREATE INDEX "table_observations_smallFiles_name_idx" ON "table_observations"("smallFiles" DESC, "name");
CREATE INDEX "table_observations_lastWriteAt_name_idx" ON "table_observations"("lastWriteAt" DESC, "name");
ALTER TABLE "table_observations" ADD CONSTRAINT "table_observations_tableId_name_fkey"
    FOREIGN KEY ("tableId", "name") REFERENCES "tables"("id", "name") ON DELETE CASCADE ON UPDATE CASCADE;

CREATE TABLE "table_schedules" (
    "tableId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "pool" TEXT NOT NULL,
    "nextObservationAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "isObservationRequested" BOOLEAN NOT NULL DEFAULT false,
    "timelineMark" TEXT,
    "nextDecisionAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "decisions" JSONB NOT NULL DEFAULT '[]',
    "findings" JSONB NOT NULL DEFAULT '[]',
    "health" "Health" NOT NULL DEFAULT 'observed',
    "missesObjective" BOOLEAN NOT NULL DEFAULT false,
    "nextJob" JSONB,
    "rank" DOUBLE PRECISION,
    "eventDue" BOOLEAN NOT NULL DEFAULT false,

    CONSTRAINT "table_schedules_pkey" PRIMARY KEY ("tableId", "name", "pool")
);
INSERT INTO "table_schedules"
SELECT "id", "name", "pool", greatest("nextObservationAt", now() AT TIME ZONE 'UTC'), "nextObservationAt" = 'epoch',
    "timelineMark", greatest("nextDecisionAt", now() AT TIME ZONE 'UTC'), "decisions", "findings", "health",
    "missesObjective", "nextJob", "place", "eventDue"
FROM "tables";
CREATE INDEX "table_schedules_nextObservationAt_idx" ON "table_schedules"("nextObservationAt");
CREATE INDEX "table_schedules_nextDecisionAt_idx" ON "table_schedules"("nextDecisionAt");
CREATE INDEX "table_schedules_health_name_idx" ON "table_schedules"("health" DESC, "name");
CREATE INDEX "table_schedules_pool_rank_idx" ON "table_schedules"("pool", "rank") WHERE ("rank" IS NOT NULL);
CREATE INDEX "table_schedules_isObservationRequested_idx" ON "table_schedules"("isObservationRequested")
    WHERE ("isObservationRequested" = true);
CREATE INDEX "table_schedules_eventDue_idx" ON "table_schedules"("eventDue") WHERE ("eventDue" = true);
CREATE INDEX "table_schedules_missesObjective_idx" ON "table_schedules"("missesObjective") WHERE ("missesObjective" = true);
ALTER TABLE "table_schedules" ADD CONSTRAINT "table_schedules_tableId_name_pool_fkey"
    FOREIGN KEY ("tableId", "name", "pool") REFERENCES "tables"("id", "name", "pool") ON DELETE CASCADE ON UPDATE CASCADE;

ALTER TABLE "tables"
    DROP COLUMN "observedAt", DROP COLUMN "observationError", DROP COLUMN "changedAt", DROP COLUMN "observation",
    DROP COLUMN "facts", DROP COLUMN "upgradedFrom", DROP COLUMN "type", DROP COLUMN "bytes", DROP COLUMN "logBytes",
    DROP COLUMN "smallFiles", DROP COLUMN "lastWriteAt", DROP COLUMN "nextObservationAt", DROP COLUMN "timelineMark",
    DROP COLUMN "nextDecisionAt", DROP COLUMN "decisions", DROP COLUMN "findings", DROP COLUMN "health",
    DROP COLUMN "missesObjective", DROP COLUMN "nextJob", DROP COLUMN "place", DROP COLUMN "eventDue";

CREATE TABLE "task_leases" (
    "kind" TEXT NOT NULL,
    "subject" TEXT NOT NULL,
    "holder" UUID,
    "expiresAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "task_leases_pkey" PRIMARY KEY ("kind", "subject")
);
CREATE UNIQUE INDEX "task_leases_holder_key" ON "task_leases"("holder");
DROP TABLE "leaders";

CREATE TABLE "table_diagnoses" (
    "tableId" UUID NOT NULL,
    "quickCheckAt" TIMESTAMP(3),
    "quickFindings" JSONB NOT NULL DEFAULT '[]',
    "isRereadRequested" BOOLEAN NOT NULL DEFAULT false,
    "properties" BYTEA,
    "fullCheckAt" TIMESTAMP(3),
    "fullCheck" JSONB,
    "fullCheckError" TEXT,
    "nextFullCheckAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "isFullCheckRequested" BOOLEAN NOT NULL DEFAULT false,
    "holder" UUID,

    CONSTRAINT "table_diagnoses_pkey" PRIMARY KEY ("tableId")
);
INSERT INTO "table_diagnoses"
SELECT "tableId", nullif("examinedAt", 'epoch'), "symptoms", "examinedAt" = 'epoch', "properties", "checkedAt",
    "diagnosis", "checkupError", greatest("nextCheckupAt", now() AT TIME ZONE 'UTC'),
    "isInCheckup" OR "nextCheckupAt" = 'epoch'
FROM "examinations";
DROP TABLE "examinations";
CREATE INDEX "table_diagnoses_nextFullCheckAt_idx" ON "table_diagnoses"("nextFullCheckAt");
CREATE INDEX "table_diagnoses_isFullCheckRequested_idx" ON "table_diagnoses"("isFullCheckRequested")
    WHERE ("isFullCheckRequested" = true);
CREATE INDEX "table_diagnoses_holder_idx" ON "table_diagnoses"("holder") WHERE ("holder" IS NOT NULL);
ALTER TABLE "table_diagnoses" ADD CONSTRAINT "table_diagnoses_tableId_fkey"
    FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;
ALTER TABLE "table_diagnoses" ADD CONSTRAINT "table_diagnoses_holder_fkey"
    FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;

ALTER TABLE "jobs" DROP COLUMN "leaseExpiresAt", ADD COLUMN "holder" UUID;
CREATE INDEX "jobs_holder_idx" ON "jobs"("holder") WHERE ("holder" IS NOT NULL);
ALTER TABLE "jobs" ADD CONSTRAINT "jobs_holder_fkey"
    FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;

ALTER TABLE "queries" DROP COLUMN "aliveAt", ADD COLUMN "holder" UUID;
UPDATE "queries" SET "order" = ("order" - 'asker') || jsonb_build_object('principal', "order" -> 'asker')
WHERE "order" ? 'asker';
CREATE INDEX "queries_holder_idx" ON "queries"("holder") WHERE ("holder" IS NOT NULL);
ALTER TABLE "queries" ADD CONSTRAINT "queries_holder_fkey"
    FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;

UPDATE "ingestions" SET "holder" = NULL, "progress" = NULL;
ALTER TABLE "ingestions" DROP COLUMN "leaseExpiresAt";
ALTER TABLE "ingestions" ADD CONSTRAINT "ingestions_holder_fkey"
    FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;

UPDATE "derivations" SET "holder" = NULL;
ALTER TABLE "derivations" DROP COLUMN "leaseExpiresAt", ADD COLUMN "isAtGate" BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE "derivations" ADD CONSTRAINT "derivations_holder_fkey"
    FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;

ALTER TABLE "checks" ADD COLUMN "awaitsFirstRun" BOOLEAN NOT NULL DEFAULT false;
UPDATE "checks" SET "awaitsFirstRun" = true, "seenWriteAt" = NULL WHERE "seenWriteAt" < 'epoch';

ALTER TABLE "discoveries" ADD COLUMN "requests" INTEGER NOT NULL DEFAULT 0,
    ALTER COLUMN "nextScanAt" SET DEFAULT CURRENT_TIMESTAMP;
UPDATE "discoveries" SET "nextScanAt" = greatest("nextScanAt", now() AT TIME ZONE 'UTC');
