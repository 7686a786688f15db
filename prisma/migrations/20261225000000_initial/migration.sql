-- CreateEnum
CREATE TYPE "Health" AS ENUM ('healthy', 'observed', 'warning', 'critical');

-- CreateEnum
CREATE TYPE "JobState" AS ENUM ('queued', 'running', 'succeeded', 'skipped', 'failed', 'cancelled');

-- CreateTable
CREATE TABLE "tables" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "path" TEXT NOT NULL,
    "profile" TEXT NOT NULL,
    "overrides" JSONB NOT NULL DEFAULT '{}',
    "switches" JSONB NOT NULL DEFAULT '[]',
    "version" INTEGER NOT NULL DEFAULT 1,
    "managedSince" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "pool" TEXT NOT NULL,
    "lock" JSONB,
    "writer" JSONB NOT NULL,
    "paused" BOOLEAN NOT NULL DEFAULT false,
    "tags" TEXT[] DEFAULT ARRAY[]::TEXT[],
    "owner" TEXT,
    "observation" JSONB NOT NULL,
    "observedAt" TIMESTAMP(3) NOT NULL,
    "observationError" TEXT,
    "timelineMark" TEXT,
    "changedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "type" TEXT NOT NULL DEFAULT '',
    "bytes" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "logBytes" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "smallFiles" INTEGER NOT NULL DEFAULT 0,
    "lastWriteAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "nextObservationAt" TIMESTAMP(3) NOT NULL,
    "facts" JSONB,
    "nextDecisionAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "decisions" JSONB NOT NULL DEFAULT '[]',
    "findings" JSONB NOT NULL DEFAULT '[]',
    "health" "Health" NOT NULL DEFAULT 'observed',
    "missesObjective" BOOLEAN NOT NULL DEFAULT false,
    "nextJob" JSONB,
    "place" DOUBLE PRECISION,
    "eventDue" BOOLEAN NOT NULL DEFAULT false,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "tables_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "profiles" (
    "name" TEXT NOT NULL,
    "description" TEXT NOT NULL,
    "settings" JSONB NOT NULL,
    "version" INTEGER NOT NULL DEFAULT 1,
    "updatedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "profiles_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "profile_versions" (
    "name" TEXT NOT NULL,
    "version" INTEGER NOT NULL,
    "value" JSONB NOT NULL,
    "changedBy" TEXT NOT NULL,
    "changedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "profile_versions_pkey" PRIMARY KEY ("name","version")
);

-- CreateTable
CREATE TABLE "table_versions" (
    "tableId" UUID NOT NULL,
    "version" INTEGER NOT NULL,
    "value" JSONB NOT NULL,
    "changedBy" TEXT NOT NULL,
    "changedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "table_versions_pkey" PRIMARY KEY ("tableId","version")
);

-- CreateTable
CREATE TABLE "decisions" (
    "id" UUID NOT NULL,
    "tableId" UUID NOT NULL,
    "service" TEXT NOT NULL,
    "state" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "decidedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "decisions_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "consumers" (
    "tableId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "instant" TEXT NOT NULL,
    "expiresAt" TIMESTAMP(3) NOT NULL,
    "updatedAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "consumers_pkey" PRIMARY KEY ("tableId","name")
);

-- CreateTable
CREATE TABLE "table_samples" (
    "tableId" UUID NOT NULL,
    "stepMs" INTEGER NOT NULL,
    "at" TIMESTAMP(3) NOT NULL,
    "files" INTEGER NOT NULL,
    "bytes" DOUBLE PRECISION NOT NULL,
    "logFiles" INTEGER NOT NULL,
    "logBytes" DOUBLE PRECISION NOT NULL,
    "smallFiles" INTEGER NOT NULL,
    "supersededBytes" DOUBLE PRECISION NOT NULL,
    "instants" INTEGER NOT NULL,
    "recordsPerSecond" DOUBLE PRECISION,
    "lastWriteAt" TIMESTAMP(3),
    "oldestLogAt" TIMESTAMP(3),

    CONSTRAINT "table_samples_pkey" PRIMARY KEY ("tableId","stepMs","at")
);

-- CreateTable
CREATE TABLE "fleet_samples" (
    "stepMs" INTEGER NOT NULL,
    "at" TIMESTAMP(3) NOT NULL,
    "tables" INTEGER NOT NULL,
    "files" DOUBLE PRECISION NOT NULL,
    "bytes" DOUBLE PRECISION NOT NULL,
    "logFiles" DOUBLE PRECISION NOT NULL,
    "logBytes" DOUBLE PRECISION NOT NULL,
    "smallFiles" DOUBLE PRECISION NOT NULL,
    "supersededBytes" DOUBLE PRECISION NOT NULL,

    CONSTRAINT "fleet_samples_pkey" PRIMARY KEY ("stepMs","at")
);

-- CreateTable
CREATE TABLE "jobs" (
    "id" UUID NOT NULL,
    "tableId" UUID NOT NULL,
    "service" TEXT NOT NULL,
    "dryRun" BOOLEAN NOT NULL,
    "request" JSONB NOT NULL,
    "pool" TEXT NOT NULL,
    "requestedBy" TEXT NOT NULL,
    "idempotencyKey" TEXT,
    "state" "JobState" NOT NULL DEFAULT 'queued',
    "reason" TEXT NOT NULL,
    "progress" TEXT,
    "result" JSONB,
    "baseline" JSONB,
    "cancelledBy" TEXT,
    "cause" TEXT NOT NULL DEFAULT '',
    "eventDue" BOOLEAN NOT NULL DEFAULT true,
    "attempts" INTEGER NOT NULL DEFAULT 0,
    "failures" INTEGER NOT NULL DEFAULT 0,
    "heldTableId" UUID,
    "leaseExpiresAt" TIMESTAMP(3),
    "notBefore" TIMESTAMP(3),
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "startedAt" TIMESTAMP(3),
    "finishedAt" TIMESTAMP(3),

    CONSTRAINT "jobs_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "leaders" (
    "id" INTEGER NOT NULL,
    "holder" UUID NOT NULL,
    "expiresAt" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "leaders_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "job_log_lines" (
    "jobId" UUID NOT NULL,
    "number" INTEGER NOT NULL,
    "attempt" INTEGER NOT NULL,
    "at" TIMESTAMP(3) NOT NULL,
    "text" TEXT NOT NULL,

    CONSTRAINT "job_log_lines_pkey" PRIMARY KEY ("jobId","number")
);

-- CreateTable
CREATE TABLE "tokens" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "role" TEXT NOT NULL,
    "hash" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "expiresAt" TIMESTAMPTZ(3),
    "lastUsedAt" TIMESTAMPTZ(3),

    CONSTRAINT "tokens_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "sessions" (
    "id" UUID NOT NULL,
    "subject" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "role" TEXT NOT NULL,
    "hash" TEXT NOT NULL,
    "createdAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "expiresAt" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "sessions_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "audit_entries" (
    "id" UUID NOT NULL,
    "at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "actorKind" TEXT NOT NULL,
    "actorName" TEXT,
    "actorId" TEXT,
    "actorRole" TEXT,
    "action" TEXT NOT NULL,
    "target" TEXT,
    "path" TEXT,
    "resultId" TEXT,
    "outcome" TEXT NOT NULL,
    "status" INTEGER,
    "detail" TEXT,
    "query" TEXT,
    "body" TEXT,
    "address" TEXT,
    "requestId" TEXT,

    CONSTRAINT "audit_entries_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "job_attempts" (
    "jobId" UUID NOT NULL,
    "number" INTEGER NOT NULL,
    "host" TEXT NOT NULL,
    "startedAt" TIMESTAMP(3) NOT NULL,
    "endedAt" TIMESTAMP(3),
    "outcome" TEXT,
    "reason" TEXT,

    CONSTRAINT "job_attempts_pkey" PRIMARY KEY ("jobId","number")
);

-- CreateTable
CREATE TABLE "workers" (
    "id" UUID NOT NULL,
    "pool" TEXT NOT NULL,
    "host" TEXT NOT NULL,
    "pid" INTEGER NOT NULL,
    "concurrency" INTEGER NOT NULL,
    "memoryBytes" DOUBLE PRECISION,
    "engine" TEXT NOT NULL,
    "timeLimitSeconds" INTEGER NOT NULL,
    "running" INTEGER NOT NULL,
    "load" DOUBLE PRECISION NOT NULL,
    "freeMemoryBytes" DOUBLE PRECISION NOT NULL,
    "draining" BOOLEAN NOT NULL DEFAULT false,
    "startedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "seenAt" TIMESTAMP(3) NOT NULL,
    "expiresAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "workers_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "discoveries" (
    "name" TEXT NOT NULL,
    "settings" JSONB NOT NULL,
    "lastScan" JSONB,
    "nextScanAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "discoveries_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "events" (
    "id" BIGSERIAL NOT NULL,
    "type" TEXT NOT NULL,
    "at" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "tableId" UUID NOT NULL,
    "tableName" TEXT NOT NULL,
    "subject" UUID NOT NULL,
    "summary" TEXT NOT NULL,

    CONSTRAINT "events_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "alerts" (
    "id" UUID NOT NULL,
    "tableId" UUID NOT NULL,
    "finding" JSONB NOT NULL,
    "openedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "resolvedAt" TIMESTAMP(3),

    CONSTRAINT "alerts_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "webhooks" (
    "name" TEXT NOT NULL,
    "url" TEXT NOT NULL,
    "secret" TEXT NOT NULL,
    "format" TEXT NOT NULL,
    "events" TEXT[],

    CONSTRAINT "webhooks_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "deliveries" (
    "id" UUID NOT NULL,
    "webhookName" TEXT NOT NULL,
    "event" JSONB NOT NULL,
    "attempts" INTEGER NOT NULL DEFAULT 0,
    "error" TEXT,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "nextAttemptAt" TIMESTAMP(3) DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "deliveries_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE UNIQUE INDEX "tables_name_key" ON "tables"("name");

-- CreateIndex
CREATE UNIQUE INDEX "tables_path_key" ON "tables"("path");

-- CreateIndex
CREATE INDEX "tables_nextObservationAt_idx" ON "tables"("nextObservationAt");

-- CreateIndex
CREATE INDEX "tables_nextDecisionAt_idx" ON "tables"("nextDecisionAt");

-- CreateIndex
CREATE INDEX "tables_place_idx" ON "tables"("place");

-- CreateIndex
CREATE INDEX "tables_eventDue_idx" ON "tables"("eventDue");

-- CreateIndex
CREATE INDEX "decisions_tableId_id_idx" ON "decisions"("tableId", "id");

-- CreateIndex
CREATE INDEX "decisions_decidedAt_idx" ON "decisions"("decidedAt");

-- CreateIndex
CREATE INDEX "table_samples_stepMs_at_idx" ON "table_samples"("stepMs", "at");

-- CreateIndex
CREATE UNIQUE INDEX "jobs_heldTableId_key" ON "jobs"("heldTableId");

-- CreateIndex
CREATE INDEX "jobs_tableId_id_idx" ON "jobs"("tableId", "id");

-- CreateIndex
CREATE INDEX "jobs_tableId_service_id_idx" ON "jobs"("tableId", "service", "id");

-- CreateIndex
CREATE INDEX "jobs_state_id_idx" ON "jobs"("state", "id");

-- CreateIndex
CREATE INDEX "jobs_finishedAt_idx" ON "jobs"("finishedAt");

-- CreateIndex
CREATE INDEX "jobs_eventDue_idx" ON "jobs"("eventDue");

-- CreateIndex
CREATE UNIQUE INDEX "jobs_tableId_idempotencyKey_key" ON "jobs"("tableId", "idempotencyKey");

-- CreateIndex
CREATE UNIQUE INDEX "tokens_name_key" ON "tokens"("name");

-- CreateIndex
CREATE UNIQUE INDEX "tokens_hash_key" ON "tokens"("hash");

-- CreateIndex
CREATE UNIQUE INDEX "sessions_hash_key" ON "sessions"("hash");

-- CreateIndex
CREATE INDEX "audit_entries_at_idx" ON "audit_entries"("at");

-- CreateIndex
CREATE INDEX "audit_entries_actorName_id_idx" ON "audit_entries"("actorName", "id");

-- CreateIndex
CREATE INDEX "audit_entries_target_id_idx" ON "audit_entries"("target", "id");

-- CreateIndex
CREATE INDEX "events_at_idx" ON "events"("at");

-- CreateIndex
CREATE INDEX "alerts_tableId_idx" ON "alerts"("tableId");

-- CreateIndex
CREATE INDEX "alerts_resolvedAt_idx" ON "alerts"("resolvedAt");

-- CreateIndex
CREATE INDEX "deliveries_webhookName_id_idx" ON "deliveries"("webhookName", "id");

-- CreateIndex
CREATE INDEX "deliveries_nextAttemptAt_idx" ON "deliveries"("nextAttemptAt");

-- AddForeignKey
ALTER TABLE "profile_versions" ADD CONSTRAINT "profile_versions_name_fkey" FOREIGN KEY ("name") REFERENCES "profiles"("name") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "table_versions" ADD CONSTRAINT "table_versions_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "decisions" ADD CONSTRAINT "decisions_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "consumers" ADD CONSTRAINT "consumers_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "table_samples" ADD CONSTRAINT "table_samples_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "jobs" ADD CONSTRAINT "jobs_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "job_log_lines" ADD CONSTRAINT "job_log_lines_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "jobs"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "job_attempts" ADD CONSTRAINT "job_attempts_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "jobs"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "alerts" ADD CONSTRAINT "alerts_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "deliveries" ADD CONSTRAINT "deliveries_webhookName_fkey" FOREIGN KEY ("webhookName") REFERENCES "webhooks"("name") ON DELETE CASCADE ON UPDATE CASCADE;
