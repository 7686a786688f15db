ALTER TABLE "tables" ADD COLUMN "upgradedFrom" INTEGER, ADD COLUMN "writerEvidence" TEXT;

-- Scheduled services now wait for evidence that the writers have our settings. Tables that are served stay served.
UPDATE "tables" SET "writerEvidence" = 'served-before'
WHERE jsonb_typeof("lock") = 'object' AND (
  "profile" <> 'observe' OR "switches" <> '[]'
  OR jsonb_path_exists("overrides", '$.*.enabled ? (@ == true)')
  OR jsonb_path_exists("overrides", '$.expiry.olderThanDays ? (@ > 0)'));
