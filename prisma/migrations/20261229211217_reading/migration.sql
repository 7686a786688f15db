-- AlterTable
ALTER TABLE "workers" ADD COLUMN     "querySlots" INTEGER NOT NULL DEFAULT 0;

-- CreateTable
CREATE TABLE "queries" (
    "id" UUID NOT NULL,
    "owner" TEXT NOT NULL,
    "order" JSONB NOT NULL,
    "list" TEXT,
    "state" "JobState" NOT NULL DEFAULT 'queued',
    "outcome" TEXT,
    "error" TEXT,
    "rows" DOUBLE PRECISION,
    "createdAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "aliveAt" TIMESTAMPTZ(3),
    "finishedAt" TIMESTAMPTZ(3),

    CONSTRAINT "queries_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "maskings" (
    "tableId" UUID NOT NULL,
    "masks" JSONB NOT NULL,

    CONSTRAINT "maskings_pkey" PRIMARY KEY ("tableId")
);

-- CreateTable
CREATE TABLE "secrets" (
    "name" TEXT NOT NULL,
    "value" TEXT NOT NULL,

    CONSTRAINT "secrets_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "views" (
    "name" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "columns" TEXT[],
    "filter" TEXT,
    "masks" JSONB NOT NULL,
    "grants" TEXT[],
    "changedBy" TEXT NOT NULL,
    "changedAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "views_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "snapshots" (
    "name" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "pin" JSONB NOT NULL,
    "savepoints" TEXT[],
    "isPinned" BOOLEAN NOT NULL DEFAULT false,
    "schedule" TEXT,
    "createdBy" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "expiresAt" TIMESTAMP(3),

    CONSTRAINT "snapshots_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "snapshot_pins" (
    "tableId" UUID NOT NULL,
    "instant" TEXT NOT NULL,
    "releaseAt" TIMESTAMP(3),

    CONSTRAINT "snapshot_pins_pkey" PRIMARY KEY ("tableId","instant")
);

-- CreateTable
CREATE TABLE "snapshot_schedules" (
    "name" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "settings" JSONB NOT NULL,
    "nextBoundary" TIMESTAMP(3) NOT NULL,
    "nextAt" TIMESTAMP(3) NOT NULL,
    "lastError" TEXT,

    CONSTRAINT "snapshot_schedules_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "checks" (
    "id" UUID NOT NULL,
    "tableId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "settings" JSONB NOT NULL,
    "isUnmasked" BOOLEAN NOT NULL,
    "seenWriteAt" TIMESTAMP(3),
    "nextRunAt" TIMESTAMP(3),
    "failure" TEXT,

    CONSTRAINT "checks_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "check_runs" (
    "id" UUID NOT NULL,
    "checkId" UUID NOT NULL,
    "at" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "trigger" TEXT NOT NULL,
    "instant" TEXT,
    "state" TEXT NOT NULL,
    "value" DOUBLE PRECISION,
    "summary" TEXT NOT NULL,
    "detail" TEXT,

    CONSTRAINT "check_runs_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE INDEX "queries_list_id_idx" ON "queries"("list", "id");

-- CreateIndex
CREATE INDEX "queries_state_owner_idx" ON "queries"("state", "owner");

-- CreateIndex
CREATE INDEX "queries_createdAt_idx" ON "queries"("createdAt");

-- CreateIndex
CREATE INDEX "queries_finishedAt_idx" ON "queries"("finishedAt") WHERE ("outcome" IS NOT NULL);

-- CreateIndex
CREATE INDEX "views_tableId_idx" ON "views"("tableId");

-- CreateIndex
CREATE INDEX "snapshots_tableId_idx" ON "snapshots"("tableId");

-- CreateIndex
CREATE INDEX "snapshots_expiresAt_idx" ON "snapshots"("expiresAt");

-- CreateIndex
CREATE INDEX "snapshot_schedules_tableId_idx" ON "snapshot_schedules"("tableId");

-- CreateIndex
CREATE UNIQUE INDEX "checks_tableId_name_key" ON "checks"("tableId", "name");

-- CreateIndex
CREATE INDEX "check_runs_checkId_id_idx" ON "check_runs"("checkId", "id");

-- CreateIndex
CREATE INDEX "check_runs_at_idx" ON "check_runs"("at");

-- AddForeignKey
ALTER TABLE "maskings" ADD CONSTRAINT "maskings_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "views" ADD CONSTRAINT "views_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "snapshots" ADD CONSTRAINT "snapshots_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "snapshot_pins" ADD CONSTRAINT "snapshot_pins_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "snapshot_schedules" ADD CONSTRAINT "snapshot_schedules_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "checks" ADD CONSTRAINT "checks_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "check_runs" ADD CONSTRAINT "check_runs_checkId_fkey" FOREIGN KEY ("checkId") REFERENCES "checks"("id") ON DELETE CASCADE ON UPDATE CASCADE;
