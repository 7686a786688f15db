CREATE TABLE "lineages" (
    "path" TEXT NOT NULL,
    "readings" JSONB NOT NULL,

    CONSTRAINT "lineages_pkey" PRIMARY KEY ("path")
);

ALTER TABLE "snapshot_schedules" ADD COLUMN "isUnmasked" BOOLEAN NOT NULL DEFAULT false;

-- The next look records which columns make a masked table's keys and partitions.
UPDATE "tables" SET "timelineMark" = NULL, "nextObservationAt" = 'epoch' WHERE "id" IN (SELECT "tableId" FROM "maskings");
