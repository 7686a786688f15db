-- DropIndex
DROP INDEX "tables_eventDue_idx";

-- DropIndex
DROP INDEX "tables_place_idx";

-- CreateTable
CREATE TABLE "job_tallies" (
    "at" TIMESTAMP(3) NOT NULL,
    "totals" JSONB NOT NULL,

    CONSTRAINT "job_tallies_pkey" PRIMARY KEY ("at")
);

-- CreateIndex
CREATE INDEX "jobs_service_id_idx" ON "jobs"("service", "id");

-- CreateIndex
CREATE INDEX "jobs_service_state_id_idx" ON "jobs"("service", "state", "id");

-- CreateIndex
CREATE INDEX "jobs_dry_runs_idx" ON "jobs"("id", "service", "state") WHERE ("dryRun" = true);

-- CreateIndex
CREATE INDEX "tables_pool_place_idx" ON "tables"("pool", "place") WHERE ("place" IS NOT NULL);

-- CreateIndex
CREATE INDEX "tables_eventDue_idx" ON "tables"("eventDue") WHERE ("eventDue" = true);

-- Room on each page lets a look's new version of a row lie beside the old one, and so leave the indexes alone.
ALTER TABLE "tables" SET (fillfactor = 80);

-- Lists and totals scan every row, so the large documents lie outside it, which makes the scan a tenth as long.
-- PostgreSQL moves them only out of a row of over 2 kB, and compressing them first would keep it just under that.
ALTER TABLE "tables" SET (toast_tuple_target = 640),
    ALTER COLUMN "observation" SET STORAGE EXTERNAL,
    ALTER COLUMN "facts" SET STORAGE EXTERNAL,
    ALTER COLUMN "decisions" SET STORAGE EXTERNAL;
