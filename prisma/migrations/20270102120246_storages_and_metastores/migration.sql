-- CreateTable
CREATE TABLE "storages" (
    "name" TEXT NOT NULL,
    "prefix" TEXT NOT NULL,
    "settings" TEXT NOT NULL,

    CONSTRAINT "storages_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "metastores" (
    "name" TEXT NOT NULL,
    "settings" TEXT NOT NULL,

    CONSTRAINT "metastores_pkey" PRIMARY KEY ("name")
);

-- CreateTable
CREATE TABLE "catalog_syncs" (
    "id" UUID NOT NULL,
    "tableId" UUID,
    "exportId" UUID,
    "metastoreName" TEXT NOT NULL,
    "database" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "creates" BOOLEAN NOT NULL,
    "dueAt" TIMESTAMP(3),
    "restUntil" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "requests" INTEGER NOT NULL DEFAULT 1,
    "syncedRequests" INTEGER NOT NULL DEFAULT 0,
    "syncedAt" TIMESTAMP(3),
    "syncedInstant" TEXT,
    "failures" INTEGER NOT NULL DEFAULT 0,
    "error" TEXT,

    CONSTRAINT "catalog_syncs_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE UNIQUE INDEX "storages_prefix_key" ON "storages"("prefix");

-- CreateIndex
CREATE UNIQUE INDEX "catalog_syncs_tableId_key" ON "catalog_syncs"("tableId");

-- CreateIndex
CREATE UNIQUE INDEX "catalog_syncs_exportId_key" ON "catalog_syncs"("exportId");

-- CreateIndex
CREATE INDEX "catalog_syncs_dueAt_idx" ON "catalog_syncs"("dueAt");

-- CreateIndex
CREATE INDEX "catalog_syncs_metastoreName_idx" ON "catalog_syncs"("metastoreName");

-- AddForeignKey
ALTER TABLE "catalog_syncs" ADD CONSTRAINT "catalog_syncs_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "catalog_syncs" ADD CONSTRAINT "catalog_syncs_exportId_fkey" FOREIGN KEY ("exportId") REFERENCES "queries"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "catalog_syncs" ADD CONSTRAINT "catalog_syncs_metastoreName_fkey" FOREIGN KEY ("metastoreName") REFERENCES "metastores"("name") ON DELETE CASCADE ON UPDATE CASCADE;
