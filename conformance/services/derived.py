"""Steps and a projection over a table that Hudi writes, held to Spark's own result of their SQL."""

import time

from pyspark.sql import DataFrame

from conformance.cases.builder import MOR
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE, HudiTable
from conformance.product import TIME_LIMIT_SECONDS
from conformance.service import Service, running
from conformance.services.ledger import SHARED_LOCK
from conformance.services.story import Stage, story

# DuckDB and Spark mean the same by these.
SILVER = "SELECT id, region, upper(kind) AS kind, amount, ts FROM bronze WHERE amount > 2"
GOLD = """SELECT date_trunc('day', ts) AS day, kind, count(*) AS n, sum(amount) AS total, max(id) AS newest
    FROM silver GROUP BY 1, 2"""
REPORT = "SELECT region, count(*) AS n, min(amount) AS least FROM bronze GROUP BY region"
DERIVED = {"silver": ("pipelines", SILVER), "gold": ("pipelines", GOLD), "report": ("projections", REPORT)}


@story()
def derived_tables(stage: Stage) -> None:
    def table_at(name: str, key: str, options: dict[str, str]) -> HudiTable:
        keys = {WRITE + "table.type": MOR, WRITE + "recordkey.field": key, WRITE + "partitionpath.field": "region"}
        return HudiTable(stage.hudi, stage.folder / name, {"hoodie.table.name": name, **keys, **SHARED_LOCK, **options})

    # We create no table of version 8, so Hudi 1.0.2 keeps ours at version 6.
    version = 9 if stage.hudi.table_version == 9 else 6
    pinned = {"hoodie.write.table.version": str(version), "hoodie.write.auto.upgrade": "false"}
    bronze = table_at("bronze", "id", {WRITE + "precombine.field": "version"})
    silver = table_at("silver", "id", {"hoodie.index.type": "GLOBAL_BLOOM", **pinned})
    with running(stage.laketender, stage.folder) as service:
        with stage.step("Hudi reads two steps and a projection as they were first built"):
            bronze.write("upsert", orders(stage, "id < 60", 1))
            service.call("POST", "/tables", {"path": str(bronze.path), "name": "bronze", "writer": {"timezone": "UTC"}})
            upkeep = {"profile": "observe", "tableVersion": version}
            for name, design in (("silver", {"key": "id", "partitionBy": "region"}), ("gold", {"key": "day,kind"})):
                target = {"path": str(stage.folder / name), **design, **upkeep}
                service.call("POST", "/pipelines", {"name": name, "sql": DERIVED[name][1], "target": target})
            service.call(
                "POST",
                "/projections",
                {"name": "report", "sql": REPORT, "path": str(stage.folder / "report"), **upkeep},
            )
            expect_derived(stage, service, "full")
        with stage.step("They follow Hudi's upsert, delete and overwrite, by their changes"):
            bronze.write("upsert", orders(stage, "id % 4 = 0", 2))
            bronze.write("delete", orders(stage, "id % 7 = 0", 3))
            bronze.write("insert_overwrite", orders(stage, "id % 6 = 1", 4))
            expect_derived(stage, service, "incremental")
        with stage.step("Hudi writes on top of a step's table and compacts it, and a rebuild takes that write back"):
            count = silver.frame({}).count()
            stage.hudi.spark.sql(SILVER).createOrReplaceTempView("wanted")
            edits = (
                "SELECT id + 1000 * (id % 2) AS id, region, 'own' AS kind, amount, ts FROM wanted ORDER BY wanted.id"
            )
            frame = stage.hudi.spark.sql(edits).localCheckpoint()
            compacting = {"hoodie.compact.inline": "true", "hoodie.compact.inline.max.delta.commits": "1"}
            silver.write("upsert", frame, compacting)
            added = frame.where("id >= 1000").count()
            expect(0 < added == silver.frame({}).count() - count, "Hudi's upsert has not met our keys")
            expect(refreshed(service, "silver")["mode"] == "full", "the step has not noticed Hudi's write")
            expect_derived(stage, service, None)
        with stage.step("Hudi upserts into an aggregate's table and a projection's, and doubles no key"):
            # An upsert at version 6 needs an ordering field, though the table has none.
            ordering = {WRITE + "precombine.field": "n"} if version == 6 else {}
            unpartitioned = {WRITE + "partitionpath.field": "", "hoodie.index.type": "BLOOM", **ordering, **pinned}
            for name, key, kind in (("gold", "day,kind", MOR), ("report", "_row_key", "COPY_ON_WRITE")):
                table = table_at(name, key, {**unpartitioned, WRITE + "table.type": kind})
                stored = table.frame({})
                values = stored.drop(*(each for each in stored.columns if each.startswith("_hoodie_")))
                frame = values.withColumn("n", values["n"] + 1000).localCheckpoint()
                table.write("upsert", frame)
                counts = sorted(row["n"] for row in table.frame({}).collect())
                expect(counts == sorted(row["n"] for row in frame.collect()), f"{name} has the counts {counts}")
            expect_derived(stage, service, None)


def orders(stage: Stage, chosen: str, version: int) -> DataFrame:
    return (
        stage.hudi.spark.range(80)
        .where(chosen)
        .selectExpr(
            "id",
            f"{version}L AS version",
            "concat('r', id % 3) AS region",
            f"element_at(array('a', 'b', null), int((id + {version}) % 5 % 3) + 1) AS kind",
            f"cast((id * {version}) % 11 / 1.25 AS decimal(8,2)) AS amount",
            f"timestamp_seconds(1700000000 + (id + {version}) % 4 * 50000) AS ts",
        )
    )


def refreshed(service: Service, name: str) -> dict[str, str]:
    route = f"/{DERIVED[name][0]}/{name}"
    service.call("POST", f"{route}/refresh")
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    while (found := service.call("GET", route))["state"] != "current":
        expect(found["state"] != "failing" and time.monotonic() < deadline, f"{name}: {found['reason']}")
        time.sleep(0.2)
    return dict(found["lastRefresh"])


def expect_derived(stage: Stage, service: Service, mode: str | None) -> None:
    spark = stage.hudi.spark
    spark.read.format("hudi").load(str(stage.folder / "bronze")).cache().createOrReplaceTempView("bronze")
    for name, (_, sql) in DERIVED.items():
        last = refreshed(service, name)
        expect(mode in (None, last["mode"]), f"the refresh of {name} was {last}")
        wanted = spark.sql(sql)
        wanted.createOrReplaceTempView(name)
        found = spark.read.format("hudi").load(str(stage.folder / name)).select(wanted.columns)
        ours, theirs = (sorted(map(str, frame.collect())) for frame in (found, wanted))
        expect(ours == theirs != [], f"Hudi reads {ours[:5]}… of {name}, where its SQL gives {theirs[:5]}…")
    spark.catalog.clearCache()
