-- CreateTable
CREATE TABLE "derivations" (
    "id" UUID NOT NULL,
    "kind" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "sql" TEXT NOT NULL,
    "key" TEXT[],
    "reads" TEXT[],
    "readsAll" BOOLEAN NOT NULL,
    "whyFull" TEXT,
    "nondeterministic" TEXT[],
    "maxStalenessSeconds" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "gated" BOOLEAN NOT NULL DEFAULT false,
    "liftsMasks" BOOLEAN NOT NULL DEFAULT false,
    "paused" BOOLEAN NOT NULL DEFAULT false,
    "asked" INTEGER NOT NULL DEFAULT 1,
    "rebuildAsked" INTEGER,
    "dueAt" TIMESTAMP(3) DEFAULT CURRENT_TIMESTAMP,
    "behindSince" TIMESTAMP(3) DEFAULT CURRENT_TIMESTAMP,
    "released" INTEGER,
    "release" JSONB,
    "gateFailure" TEXT,
    "holder" UUID,
    "leaseExpiresAt" TIMESTAMP(3),
    "notBefore" TIMESTAMP(3),
    "failures" INTEGER NOT NULL DEFAULT 0,
    "lastError" TEXT,
    "hits" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "misses" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "savedMs" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "sourceMs" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "createdBy" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "derivations_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "derivation_sources" (
    "derivationId" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "instant" TEXT,
    "seenAt" TIMESTAMP(3) NOT NULL,
    "seenWriteAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "derivation_sources_pkey" PRIMARY KEY ("derivationId","name")
);

-- CreateTable
CREATE TABLE "refreshes" (
    "id" UUID NOT NULL,
    "derivationId" UUID NOT NULL,
    "at" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "mode" TEXT NOT NULL,
    "reason" TEXT NOT NULL,
    "instant" TEXT,
    "upserted" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "deleted" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "bytesRead" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "wallMs" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "cpuMs" DOUBLE PRECISION NOT NULL DEFAULT 0,

    CONSTRAINT "refreshes_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "suggestions" (
    "id" TEXT NOT NULL,
    "sql" TEXT NOT NULL,
    "tableIds" UUID[],
    "runs" INTEGER NOT NULL,
    "totalMs" DOUBLE PRECISION NOT NULL,
    "lastAt" TIMESTAMP(3) NOT NULL,

    CONSTRAINT "suggestions_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE UNIQUE INDEX "derivations_tableId_key" ON "derivations"("tableId");

-- CreateIndex
CREATE INDEX "derivation_sources_tableId_idx" ON "derivation_sources"("tableId");

-- CreateIndex
CREATE INDEX "refreshes_derivationId_id_idx" ON "refreshes"("derivationId", "id");

-- CreateIndex
CREATE INDEX "suggestions_lastAt_idx" ON "suggestions"("lastAt");

-- AddForeignKey
ALTER TABLE "derivations" ADD CONSTRAINT "derivations_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "derivation_sources" ADD CONSTRAINT "derivation_sources_derivationId_fkey" FOREIGN KEY ("derivationId") REFERENCES "derivations"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "derivation_sources" ADD CONSTRAINT "derivation_sources_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "refreshes" ADD CONSTRAINT "refreshes_derivationId_fkey" FOREIGN KEY ("derivationId") REFERENCES "derivations"("id") ON DELETE CASCADE ON UPDATE CASCADE;
