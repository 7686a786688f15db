"""Tables that Flink wrote: we rewrite them, and Hudi on Spark reads the result and writes on top."""

import json
from typing import Any

from conformance.cases.builder import BASE_OPTIONS, MOR
from conformance.cases.export import unpack
from conformance.checks.comparison import expect_same_rows
from conformance.checks.failure import expect
from conformance.hudi.frames import to_frame
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.product import FIXTURES
from conformance.rows import META_COLUMNS, Row, load_rows, without
from conformance.services.story import Stage, story

FLINK_TABLES = FIXTURES.parent / "flink-tables"
READ_OPTIMIZED = {"hoodie.datasource.query.type": "read_optimized"}


@story()
def flink_upserts(stage: Stage) -> None:
    compact_and_write_on_top(stage, FlinkTable(stage, "mor_pending"))


@story("0.15.0", "1.0.2")
def flink_changelog(stage: Stage) -> None:
    """Before the compaction, Spark fails on these tables or shows their deleted rows."""
    compact_and_write_on_top(stage, FlinkTable(stage, "mor_changelog"))
    if stage.hudi.table_version == 8:
        stage.skip("mor_bulk_then_changelog", "Spark misreads the lists in Flink's own files, of which two remain")
    else:
        compact_and_write_on_top(stage, FlinkTable(stage, "mor_bulk_then_changelog"))


@story()
def flink_change_data(stage: Stage) -> None:
    """The second compaction has base files, and so writes change data files."""
    flink = FlinkTable(stage, "mor_cdc")
    with stage.step("We compact Flink's logs"):
        flink.serve("compact")
    with stage.step("Hudi writes"):
        flink.change("before the change data")
    compact_and_write_on_top(stage, flink)
    with stage.step("Hudi's cleaner removes the change data files with their slices"):
        expect(stage.hudi.table_version == 6 or flink.our_change_files(), "we wrote no change data file")
        with flink.table.write_client(
            {"hoodie.cleaner.policy": "KEEP_LATEST_FILE_VERSIONS", "hoodie.cleaner.fileversions.retained": "1"}
        ) as client:
            client.clean()
        expect(not flink.our_change_files(), f"{flink.our_change_files()} remain")
        flink.expect_rows()


@story("0.15.0", "1.0.2")
def flink_append(stage: Stage) -> None:
    """Flink's files hold INT96 timestamps and its own layout of lists."""
    flink = FlinkTable(stage, "cow_append")
    with stage.step("We cluster, and Hudi reads"):
        flink.serve("cluster", "--force")
        flink.expect_rows()
    # Spark cannot insert into a table that has Flink's key generator and no key.
    with stage.step("Hudi clusters our files"):
        ours = flink.table.file_slices()
        options = {
            "hoodie.datasource.write.row.writer.enable": "false",
            "hoodie.table.services.incremental.enabled": "false",
            # Hudi would index the replaced files too, and fails on their INT96 bounds.
            "hoodie.metadata.index.column.stats.enable": "false",
            "hoodie.clustering.plan.strategy.sort.columns": "id",
        }
        with flink.table.write_client(options) as client:
            client.cluster(client.scheduleClustering(stage.hudi.classes.common.util.Option.empty()).get(), True)
        expect(flink.table.file_slices() != ours, "Hudi rewrote no file")
        flink.expect_rows()


class FlinkTable:
    def __init__(self, stage: Stage, name: str) -> None:
        fixture = FLINK_TABLES / f"v{stage.hudi.table_version}_flink_{name}"
        case = json.loads((fixture / "case.json").read_text(encoding="utf-8"))
        self.stage, self.name = stage, name
        self.rows = load_rows(fixture / "expected.jsonl")
        path = unpack(fixture / "table.tar.gz", stage.folder / name)
        self.table = HudiTable(stage.hudi, path, spark_options(fixture.name, case))

    def serve(self, command: str, *flags: str) -> None:
        arguments = [command, self.table.base_path, "--lock", "none", "--timezone", "UTC", "--json", *flags]
        outcome = json.loads(self.stage.laketender.succeed(arguments))
        expect(outcome["status"] == "done", f"the outcome is {outcome}")

    def write(self, operation: str, rows: list[Row]) -> None:
        self.table.write(operation, to_frame(self.stage.hudi.spark, rows, self.table.writer_schema()))

    def change(self, name: str) -> None:
        if self.stage.hudi.table_version != 8:
            # These tables have timestamps in milliseconds. After an upsert by Spark, Hudi 0.15.0 compacts them as
            # microseconds, with or without files of ours. Spark on 1.2.0 cannot upsert at all.
            self.write("delete", self.rows[::4])
            self.rows = [row for position, row in enumerate(self.rows) if position % 4]
            return
        changed = {row["id"]: {**row, "ts": row["ts"] + 1, "name": name} for row in self.rows[::2]}
        self.write("upsert", list(changed.values()))
        self.rows = [changed.get(row["id"], row) for row in self.rows]

    def expect_rows(self, options: Options | None = None) -> None:
        schema = self.table.writer_schema()
        for found in (self.table.rows(options), self.stage.laketender.read(self.table.base_path)):
            expect_same_rows(without(found, *META_COLUMNS), self.rows, schema)

    def our_change_files(self) -> list[str]:
        return [file.name for file in self.table.path.glob("*/.*-0-0.cdc")]


def compact_and_write_on_top(stage: Stage, flink: FlinkTable) -> None:
    with stage.step(f"We compact {flink.name}, and Hudi reads"):
        flink.serve("compact")
        flink.expect_rows()
        flink.expect_rows(READ_OPTIMIZED)
    with stage.step(f"Hudi writes to {flink.name}, and compacts"):
        flink.change("upserted")
        expect(flink.table.compact(), "Hudi found nothing to compact")
        flink.expect_rows(READ_OPTIMIZED)


def spark_options(name: str, case: dict[str, Any]) -> Options:
    """What makes Spark write as the table's Flink job does."""
    buckets = case["writerOptions"].get("hoodie.bucket.index.num.buckets")
    options = {
        **BASE_OPTIONS,
        "hoodie.table.name": name,
        "hoodie.metadata.enable": str(case["tableVersion"] > 6).lower(),
        WRITE + "table.type": case["type"],
        WRITE + "partitionpath.field": "region",
        WRITE + "precombine.field": "ts",
        **({"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": buckets} if buckets else {}),
    }
    return options | ({WRITE + "recordkey.field": "id"} if case["type"] == MOR else {})
