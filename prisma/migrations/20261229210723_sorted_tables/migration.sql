-- CreateIndex
CREATE INDEX "tables_logBytes_name_idx" ON "tables"("logBytes" DESC, "name");

-- CreateIndex
CREATE INDEX "tables_bytes_name_idx" ON "tables"("bytes" DESC, "name");

-- CreateIndex
CREATE INDEX "tables_smallFiles_name_idx" ON "tables"("smallFiles" DESC, "name");

-- CreateIndex
CREATE INDEX "tables_lastWriteAt_name_idx" ON "tables"("lastWriteAt" DESC, "name");

-- CreateIndex
CREATE INDEX "tables_health_name_idx" ON "tables"("health" DESC, "name");

-- CreateIndex
CREATE INDEX "tables_missesObjective_idx" ON "tables"("missesObjective") WHERE ("missesObjective" = true);
