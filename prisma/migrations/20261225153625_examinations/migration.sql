-- CreateTable
CREATE TABLE "examinations" (
    "tableId" UUID NOT NULL,
    "examinedAt" TIMESTAMP(3) NOT NULL,
    "symptoms" JSONB NOT NULL DEFAULT '[]',
    "properties" BYTEA,
    "checkedAt" TIMESTAMP(3),
    "diagnosis" JSONB,
    "checkupError" TEXT,
    "isInCheckup" BOOLEAN NOT NULL DEFAULT false,
    "nextCheckupAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "examinations_pkey" PRIMARY KEY ("tableId")
);

-- CreateIndex
CREATE INDEX "examinations_nextCheckupAt_idx" ON "examinations"("nextCheckupAt");

-- AddForeignKey
ALTER TABLE "examinations" ADD CONSTRAINT "examinations_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;
