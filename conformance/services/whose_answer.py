"""Tables whose right rows depend on more than their properties: the writer's release, a calendar, a resize."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import functions

from conformance.cases.builder import COW, TableBuilder
from conformance.cases.catalog import RECIPES
from conformance.checks.failure import expect
from conformance.hudi.table import Options
from conformance.rows import Row
from conformance.services.ledger import SERVICES_OFF, Ledger, by_key, differing
from conformance.services.story import Stage, story

ALONE = ("--lock", "none", "--timezone", "UTC")


class OlderTableBuilder(TableBuilder):
    """Has the running release write a recipe's table at an earlier table version."""

    table_version = 6

    def define(self, *arguments: Any, **named: Any) -> None:
        super().define(*arguments, **named)
        self.table.options |= {
            "hoodie.write.table.version": str(self.table_version),
            "hoodie.write.auto.upgrade": "false",
        }


@story("1.0.2", "1.2.0")
def writes_version_6(stage: Stage) -> None:
    for recipe in ("payload_default", "payload_overwrite"):
        merge_as_the_writer(stage, recipe, 6, ())
    for recipe in ("order_string", "payload_partial") if stage.hudi.release == "1.0.2" else ("order_string",):
        merge_as_the_writer(stage, recipe, 6, ("--writer-release", stage.hudi.release))


@story("1.0.2", "1.2.0")
def buckets_of_version_6(stage: Stage) -> None:
    builder = OlderTableBuilder(stage.hudi, stage.folder / "table")
    buckets = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "4"}
    builder.define(COW, "id string, ts long", partition=None, options=buckets)

    def rows(numbers: range, ts: int) -> list[Row]:
        return [{"id": f"order:{number}", "ts": ts} for number in numbers]

    with stage.step("Hudi and we put keys with a colon into the same buckets"):
        builder.write("upsert", "", rows(range(12), 1))
        file = stage.folder / "rows.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows(range(6, 24), 2)))
        stage.laketender.succeed(["write", builder.table.base_path, str(file), *ALONE, "--index", "BUCKET"])
        builder.write("upsert", "", rows(range(18, 24), 3))
        found = {key: row["ts"] for key, row in by_key(builder.table.rows(), "Hudi").items()}
        wanted = {row["id"]: row["ts"] for row in [*rows(range(6), 1), *rows(range(6, 18), 2), *rows(range(18, 24), 3)]}
        expect(found == wanted, f"Hudi reads {found}")


@story("1.2.0")
def writes_version_8(stage: Stage) -> None:
    merge_as_the_writer(stage, "order_string", 8, ())


class UpgradedWriterBuilder(OlderTableBuilder):
    """Leaves the metadata table as the only sign of the release, as where an earlier one has made the table."""

    def define(self, *arguments: Any, **named: Any) -> None:
        super().define(*arguments, **named)
        self.table.options["hoodie.metadata.enable"] = "true"

    def write(self, *arguments: Any, **named: Any) -> None:
        super().write(*arguments, **named)
        properties = self.table.path / ".hoodie" / "hoodie.properties"
        properties.write_text(properties.read_text().replace("hoodie.table.format=native\n", ""))
        properties.with_name(".hoodie.properties.crc").unlink(missing_ok=True)


@story("1.2.0")
def writes_on_older_tables(stage: Stage) -> None:
    for version in (6, 8):
        merge_as_the_writer(stage, "order_string", version, (), UpgradedWriterBuilder)


def merge_as_the_writer(
    stage: Stage,
    recipe: str,
    version: int,
    declared: tuple[str, ...],
    kind: type[OlderTableBuilder] = OlderTableBuilder,
) -> None:
    builder = kind(stage.hudi, stage.folder / f"{recipe}_{version}")
    builder.table_version = version
    table = builder.table
    with stage.step(f"Hudi writes {recipe} at table version {version}"):
        RECIPES[f"v{stage.hudi.table_version}_mor_{recipe}"].build(builder)
        found = table.meta_client().getTableConfig().getTableVersion().versionCode()
        expect(found == version, f"the table is at version {found}")
        rows = by_key(table.rows(), "Hudi")
    with stage.step(f"Our compaction of {recipe} keeps the rows that this release reads"):
        stage.laketender.succeed(["compact", table.base_path, *ALONE, *declared])
        compacted = by_key(table.rows({"hoodie.datasource.query.type": "read_optimized"}), "Hudi")
        wrong = differing(compacted, rows)
        for key in wrong:
            expect(False, f"{len(wrong)} rows differ, such as {compacted.get(key)} for {rows.get(key)}")


ANCIENT = [
    ("a", "0001-01-01", "0001-01-01 00:00:00"),
    ("b", "1500-03-01", "1500-02-28 23:59:59.999999"),
    ("c", "1582-10-04", "1850-06-01 12:00:00"),
    ("d", "2024-02-29", "2024-02-29 12:00:00"),
]


@story("1.2.0")
def legacy_calendar(stage: Stage) -> None:
    builder = TableBuilder(stage.hudi, stage.folder / "table")
    builder.define(COW, "id string, ts long", partition=None, options={"hoodie.metadata.enable": "false"})
    table = builder.table

    def insert(rows: list[tuple[str, str, str]]) -> None:
        frame = stage.hudi.spark.createDataFrame(rows, "id string, day string, at string")
        columns = ["id", "1L as ts", "date(day) as day", "timestamp(at) as at", "array(date(day)) as days"]
        table.write("bulk_insert", frame.selectExpr(*columns))

    def expect_rows(rows: list[tuple[str, str, str]]) -> None:
        texts = table.frame().selectExpr("id", "string(day)", "string(at)", "string(days[0])")
        found = sorted(tuple(row) for row in texts.collect())
        expect(found == [(*row, row[1]) for row in rows], f"Hudi reads {found}")

    with stage.step("Hudi writes ancient dates in the legacy calendar"), rebase_mode(stage, "LEGACY"):
        insert(ANCIENT[:2])
        insert(ANCIENT[2:])
    with stage.step("We read them as Hudi does"):
        expect_rows(ANCIENT)
        days = sorted(row["day"] for row in stage.laketender.read(table.base_path))
        expect(days == [row[1] for row in ANCIENT], f"we read {days}")
    with stage.step("Hudi reads the same after our clustering, and writes on top"):
        stage.laketender.succeed(["cluster", table.base_path, *ALONE])
        expect_rows(ANCIENT)
        later = ("e", "2025-01-01", "2025-01-01 00:00:00")
        insert([later])
        expect_rows([*ANCIENT, later])


@contextmanager
def rebase_mode(stage: Stage, mode: str) -> Iterator[None]:
    key = "spark.sql.parquet.datetimeRebaseModeInWrite"
    stage.hudi.spark.conf.set(key, mode)
    try:
        yield
    finally:
        stage.hudi.spark.conf.unset(key)


CLUSTERING = "org.apache.hudi.client.clustering."
CONSISTENT_HASHING: Options = {
    "hoodie.index.type": "BUCKET",
    "hoodie.index.bucket.engine": "CONSISTENT_HASHING",
    "hoodie.bucket.index.hash.field": "id",
    "hoodie.bucket.index.num.buckets": "2",
    "hoodie.bucket.index.min.num.buckets": "2",
    "hoodie.bucket.index.max.num.buckets": "4",
    "hoodie.bucket.index.split.threshold": "0.000001",
    "hoodie.bucket.index.merge.threshold": "0.0000001",
    "hoodie.clustering.plan.strategy.class": CLUSTERING + "plan.strategy.SparkConsistentBucketClusteringPlanStrategy",
    "hoodie.clustering.execution.strategy.class": CLUSTERING
    + "run.strategy.SparkConsistentBucketClusteringExecutionStrategy",
    "hoodie.clustering.updates.strategy": CLUSTERING + "update.strategy.SparkConsistentBucketDuplicateUpdateStrategy",
    "hoodie.write.concurrency.mode": "single_writer",
}


@story("0.15.0", "1.0.2")
def bucket_resize(stage: Stage) -> None:
    ledger = Ledger(stage, options=CONSISTENT_HASHING)
    with stage.step("Hudi plans a resize, and writes to the old buckets and the new"):
        ledger.write("upsert", range(20))
        with ledger.table.write_client({}) as client:
            plan = client.scheduleClustering(stage.hudi.classes.common.util.Option.empty()).get()
        ledger.write("upsert", range(10, 30))
    with stage.step("We read each row once, find nothing wrong, and our services leave the resize alone"):
        ledger.expect_rows(stage.laketender.read(ledger.table.base_path), "Laketender")
        expect_healthy(ledger)
        ledger.serve("compact")
        ledger.serve("clean", "--keep-versions", "1")
    with stage.step("Hudi completes the resize"):
        with ledger.table.write_client({}) as client:
            client.cluster(plan, True)
        ledger.expect_replay()
        expect_healthy(ledger)
    with stage.step("We compact and clean the new buckets, and Hudi writes on top"):
        expect(ledger.serve("compact")["status"] == "done", "nothing was compacted")
        ledger.serve("clean", "--keep-versions", "1")
        ledger.write("upsert", range(25, 35))
        ledger.expect_replay()
        expect_healthy(ledger)


def expect_healthy(ledger: Ledger) -> None:
    report = json.loads(ledger.stage.laketender.succeed(["doctor", ledger.table.base_path, "--timezone", "UTC"]))
    grave = [finding for finding in report["findings"] if finding["severity"] in ("critical", "high")]
    expect(not grave and not report["unchecked"], f"the doctor finds {grave or report['unchecked']}")


@story("1.0.2")
def wide_decimal(stage: Stage) -> None:
    builder = TableBuilder(stage.hudi, stage.folder / "table")
    builder.define("MERGE_ON_READ", "id string, ts long, total decimal(30,2)", partition=None)
    table = builder.table
    wide = "1234567890123456789012.50"

    def row(key: str, total: str) -> Row:
        return {"id": key, "ts": 1, "total": total}

    def expect_found(keys: list[str]) -> None:
        frame = table.frame({"hoodie.metadata.enable": "true", "hoodie.enable.data.skipping": "true"})
        found = frame.where((functions.col("ts") == 1) & functions.expr("total > 1000000000000000000.00")).collect()
        expect(sorted(each["id"] for each in found) == keys, f"a filter finds {found}")

    with stage.step("Hudi writes a wide decimal, in a table whose index definition names that column"):
        builder.write("upsert", "", [row("a", "1.00"), row("b", "2.00")], SERVICES_OFF)
        builder.write("upsert", "", [row("a", wide)], SERVICES_OFF)
        file = table.path / ".hoodie/.index_defs/index.json"
        definitions = json.loads(file.read_text())
        definitions["indexDefinitions"]["column_stats"]["sourceFields"].append("total")
        file.write_text(json.dumps(definitions))
        file.with_name(".index.json.crc").unlink(missing_ok=True)
    with stage.step("We compact, and Hudi's data skipping finds the row, also after its next write"):
        stage.laketender.succeed(["compact", table.base_path, *ALONE])
        expect_found(["a"])
        builder.write("upsert", "", [row("b", wide)], SERVICES_OFF)
        expect_found(["a", "b"])
