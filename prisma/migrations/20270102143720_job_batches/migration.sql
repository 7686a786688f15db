-- AlterTable
ALTER TABLE "job_attempts" ADD COLUMN     "sharedPlan" TEXT;

-- CreateTable
CREATE TABLE "job_batches" (
    "id" UUID NOT NULL,
    "jobId" UUID NOT NULL,
    "attempt" INTEGER NOT NULL,
    "instant" TEXT NOT NULL,
    "number" INTEGER NOT NULL,
    "fileGroups" INTEGER NOT NULL,
    "bytes" DOUBLE PRECISION NOT NULL,
    "units" TEXT,
    "runs" INTEGER NOT NULL DEFAULT 0,
    "failure" TEXT,
    "worker" TEXT,
    "holder" UUID,
    "createdAt" TIMESTAMP(3) NOT NULL,
    "startedAt" TIMESTAMP(3),
    "finishedAt" TIMESTAMP(3),

    CONSTRAINT "job_batches_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE INDEX "job_batches_open_idx" ON "job_batches"("jobId") WHERE ("units" IS NOT NULL);

-- CreateIndex
CREATE INDEX "job_batches_holder_idx" ON "job_batches"("holder") WHERE ("holder" IS NOT NULL);

-- CreateIndex
CREATE UNIQUE INDEX "job_batches_jobId_attempt_instant_number_key" ON "job_batches"("jobId", "attempt", "instant", "number");

-- AddForeignKey
ALTER TABLE "job_batches" ADD CONSTRAINT "job_batches_jobId_fkey" FOREIGN KEY ("jobId") REFERENCES "jobs"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "job_batches" ADD CONSTRAINT "job_batches_holder_fkey" FOREIGN KEY ("holder") REFERENCES "task_leases"("holder") ON DELETE SET NULL ON UPDATE SET NULL;
