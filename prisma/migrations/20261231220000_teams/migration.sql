ALTER TABLE "tokens" ADD COLUMN "teams" JSONB;
ALTER TABLE "sessions" ADD COLUMN "teams" JSONB;
ALTER TABLE "webhooks" ADD COLUMN "teams" JSONB;
ALTER TABLE "checks" ADD COLUMN "teams" JSONB;
ALTER TABLE "derivations" ADD COLUMN "teams" JSONB;

ALTER TABLE "events" ADD COLUMN "owner" TEXT;
UPDATE "events" SET "owner" = "tables"."owner" FROM "tables" WHERE "tables"."id" = "events"."tableId" AND "tables"."owner" IS NOT NULL;

-- A grant ends with its token. The audit log tells a revoked token's name from one that is yet to be issued.
WITH issued AS MATERIALIZED (
  SELECT "body" FROM "audit_entries" WHERE "action" = 'POST /tokens' AND "outcome" = 'succeeded' AND "body" LIKE '{%}'
), revoked AS (
  SELECT array_agg("name") AS "names"
  FROM (SELECT "body"::jsonb ->> 'name' AS "name" FROM issued EXCEPT SELECT "name" FROM "tokens") AS gone
  WHERE "name" IS NOT NULL
)
UPDATE "views" SET "grants" = ARRAY(SELECT "name" FROM unnest("grants") AS "name" WHERE "name" <> ALL (revoked."names"))
FROM revoked WHERE "grants" && revoked."names";
