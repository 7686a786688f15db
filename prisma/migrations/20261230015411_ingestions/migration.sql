-- CreateTable
CREATE TABLE "ingestions" (
    "id" UUID NOT NULL,
    "name" TEXT NOT NULL,
    "tableId" UUID NOT NULL,
    "source" JSONB NOT NULL,
    "settings" JSONB NOT NULL,
    "paused" BOOLEAN NOT NULL DEFAULT false,
    "version" INTEGER NOT NULL DEFAULT 1,
    "holder" UUID,
    "leaseExpiresAt" TIMESTAMP(3),
    "notBefore" TIMESTAMP(3),
    "failures" INTEGER NOT NULL DEFAULT 0,
    "lastError" TEXT,
    "lastErrorAt" TIMESTAMP(3),
    "warning" TEXT,
    "progress" JSONB,
    "records" DOUBLE PRECISION NOT NULL DEFAULT 0,
    "lastInstant" TEXT,
    "lastCommitAt" TIMESTAMP(3),
    "createdBy" TEXT NOT NULL,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "ingestions_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "dead_letters" (
    "id" UUID NOT NULL,
    "ingestionId" UUID NOT NULL,
    "place" TEXT NOT NULL,
    "payload" BYTEA NOT NULL,
    "reason" TEXT NOT NULL,
    "isReplaying" BOOLEAN NOT NULL DEFAULT false,
    "createdAt" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "dead_letters_pkey" PRIMARY KEY ("id")
);

-- CreateIndex
CREATE UNIQUE INDEX "ingestions_name_key" ON "ingestions"("name");

-- CreateIndex
CREATE INDEX "ingestions_tableId_idx" ON "ingestions"("tableId");

-- CreateIndex
CREATE INDEX "dead_letters_ingestionId_isReplaying_id_idx" ON "dead_letters"("ingestionId", "isReplaying", "id");

-- CreateIndex
CREATE UNIQUE INDEX "dead_letters_ingestionId_place_key" ON "dead_letters"("ingestionId", "place");

-- AddForeignKey
ALTER TABLE "ingestions" ADD CONSTRAINT "ingestions_tableId_fkey" FOREIGN KEY ("tableId") REFERENCES "tables"("id") ON DELETE RESTRICT ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "dead_letters" ADD CONSTRAINT "dead_letters_ingestionId_fkey" FOREIGN KEY ("ingestionId") REFERENCES "ingestions"("id") ON DELETE CASCADE ON UPDATE CASCADE;
