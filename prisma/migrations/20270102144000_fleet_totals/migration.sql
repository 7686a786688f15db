-- Lists, totals and a change of a profile no longer read or write a row for every table.

ALTER TABLE "profiles" ADD COLUMN "passAfter" UUID;

ALTER TABLE "table_observations" ALTER COLUMN "facts" TYPE JSON;
CREATE INDEX "table_observations_type_idx" ON "table_observations"("type");

DROP INDEX "table_schedules_nextObservationAt_idx";
ALTER TABLE "table_schedules" ADD COLUMN "logBytes" DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE "table_schedules" AS schedule SET "logBytes" = observation."logBytes" FROM "table_observations" AS observation
WHERE observation."tableId" = schedule."tableId" AND observation."logBytes" <> 0;
ALTER TABLE "table_schedules" ALTER COLUMN "decisions" TYPE JSON, ALTER COLUMN "decisions" SET DEFAULT '[]';
CREATE INDEX "table_schedules_pool_nextObservationAt_idx" ON "table_schedules"("pool", "nextObservationAt");
CREATE INDEX "table_schedules_attention_idx"
    ON "table_schedules"("health" DESC, "missesObjective" DESC, "logBytes" DESC, "name") WHERE (health >= 'warning'::"Health");

CREATE INDEX "tables_owner_idx" ON "tables"("owner");

-- Each pair of adjacent characters in a text. The extension pg_trgm would serve too, but not every server allows it.
CREATE FUNCTION bigrams_of(text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS $$
    SELECT ARRAY(SELECT substr(lower($1), start, 2) FROM generate_series(1, length(lower($1)) - 1) AS start)
$$;
CREATE INDEX "tables_name_bigrams_idx" ON "tables" USING gin (bigrams_of("name"));

CREATE TABLE "fleet_totals" (
    "name" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "amount" DECIMAL NOT NULL
);

-- What one row adds to each total.
CREATE FUNCTION totals_of("tables") RETURNS SETOF "fleet_totals" LANGUAGE sql STABLE AS $$
    VALUES ('profile', $1."profile", 1::numeric), ('paused', '', $1."paused"::int)
$$;
CREATE FUNCTION totals_of("table_schedules") RETURNS SETOF "fleet_totals" LANGUAGE sql STABLE AS $$
    VALUES ('health', $1."health"::text, 1::numeric), ('missingObjective', '', $1."missesObjective"::int),
        ('pool', $1."pool", 1), ('waiting', $1."pool", ($1."rank" IS NOT NULL)::int)
$$;
CREATE FUNCTION totals_of("table_observations") RETURNS SETOF "fleet_totals" LANGUAGE sql STABLE AS $$
    VALUES ('unreadable', '', ($1."error" IS NOT NULL)::int), ('bytes', '', $1."bytes"::numeric),
        ('logBytes', '', $1."logBytes"::numeric), ('smallFiles', '', $1."smallFiles"),
        ('baseFiles', '', coalesce(($1."summary" ->> 'baseFiles')::numeric, 0)),
        ('logFiles', '', coalesce(($1."summary" ->> 'logFiles')::numeric, 0)),
        ('supersededBytes', '', coalesce(($1."summary" ->> 'supersededBytes')::numeric, 0))
$$;
CREATE FUNCTION totals_of("jobs") RETURNS SETOF "fleet_totals" LANGUAGE sql STABLE AS $$
    SELECT 'jobs', $1."state"::text, 1::numeric
$$;

-- Each relation has a trigger function of its own, since it must name the type of the rows.
DO $do$
DECLARE
    relation text;
BEGIN
    FOREACH relation IN ARRAY ARRAY['tables', 'table_schedules', 'table_observations', 'jobs'] LOOP
        EXECUTE format($sql$
            CREATE FUNCTION record_totals_of_%1$s() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                IF TG_OP = 'INSERT' THEN
                    INSERT INTO "fleet_totals" SELECT part."name", part."key", sum("amount")
                    FROM added, totals_of(added::%1$I) AS part GROUP BY 1, 2 HAVING sum("amount") <> 0;
                ELSIF TG_OP = 'DELETE' THEN
                    INSERT INTO "fleet_totals" SELECT part."name", part."key", -sum("amount")
                    FROM removed, totals_of(removed::%1$I) AS part GROUP BY 1, 2 HAVING sum("amount") <> 0;
                ELSE
                    INSERT INTO "fleet_totals" SELECT "name", "key", sum("amount") FROM (
                        SELECT part.* FROM added, totals_of(added::%1$I) AS part
                        UNION ALL SELECT part."name", part."key", -"amount" FROM removed, totals_of(removed::%1$I) AS part
                    ) AS parts GROUP BY 1, 2 HAVING sum("amount") <> 0;
                END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER "total_inserts" AFTER INSERT ON %1$I REFERENCING NEW TABLE AS added
                EXECUTE FUNCTION record_totals_of_%1$s();
            CREATE TRIGGER "total_updates" AFTER UPDATE ON %1$I REFERENCING OLD TABLE AS removed NEW TABLE AS added
                EXECUTE FUNCTION record_totals_of_%1$s();
            CREATE TRIGGER "total_deletes" AFTER DELETE ON %1$I REFERENCING OLD TABLE AS removed
                EXECUTE FUNCTION record_totals_of_%1$s();
        $sql$, relation);
    END LOOP;
END
$do$;

-- Counts every total afresh. It is needed only after rows were written with triggers off.
CREATE PROCEDURE recount_fleet_totals() LANGUAGE sql AS $$
    WITH deleted AS (DELETE FROM "fleet_totals")
    INSERT INTO "fleet_totals" SELECT "name", "key", sum("amount") FROM (
        SELECT part.* FROM "tables" AS each, totals_of(each) AS part
        UNION ALL SELECT part.* FROM "table_schedules" AS each, totals_of(each) AS part
        UNION ALL SELECT part.* FROM "table_observations" AS each, totals_of(each) AS part
        UNION ALL SELECT part.* FROM "jobs" AS each, totals_of(each) AS part) AS parts
    GROUP BY 1, 2 HAVING sum("amount") <> 0
$$;
CALL recount_fleet_totals();
