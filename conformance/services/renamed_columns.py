"""Columns that ALTER TABLE renames, swaps, drops and adds again under schema-on-read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from conformance.cases.builder import COW, MOR
from conformance.checks.failure import expect
from conformance.rows import Row
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

SETTINGS = {
    "hoodie.schema.on.read.enable": "true",
    "hoodie.datasource.write.schema.allow.auto.evolution.column.drop": "true",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.column.stats.file.group.count": "1",
    "hoodie.embed.timeline.server": "false",
    # Hudi 0.15.0 cannot read a renamed nested field in batches.
    "spark.sql.parquet.enableNestedColumnVectorizedReader": "false",
}
COLUMNS = (
    "id string, region string, ts long, amount decimal(9,2), {note} string, {first} int, {second} int, "
    "car struct<{label}: string, size: int>, tag string"
)


class Altered:
    """A ledger with further columns, and the names that they have at present."""

    def __init__(self, stage: Stage, kind: str, name: str) -> None:
        self.ledger = Ledger(stage, kind, SETTINGS, name)
        self.name = name
        self.names = {"note": "note", "first": "low", "second": "high", "label": "name"}

    def rows(self, numbers: range) -> list[Row]:
        self.ledger.writes += 1
        names, write = self.names, self.ledger.writes
        rows = [row_of(number, write) for number in numbers]
        for number, row in zip(numbers, rows, strict=True):
            row[names["note"]] = row.pop("note")
            row |= {names["first"]: number, names["second"]: 1000 + number, "tag": f"tag {write}"}
            row["car"] = {names["label"]: f"car {number}", "size": write}
        self.ledger.rows |= {row["id"]: row for row in rows}
        return rows

    def write(self, operation: str, numbers: range) -> None:
        builder = self.ledger.builder
        builder.use_schema(COLUMNS.format(**self.names))
        builder.table.write(operation, builder.frame(self.rows(numbers)), SERVICES_OFF)

    def alter(self, change: str) -> None:
        self.ledger.stage.hudi.spark.sql(f"alter table {self.name} {change}")

    def rename(self, column: str, name: str) -> None:
        old, is_nested = self.names[column], column == "label"
        self.alter(f"rename column {'car.' if is_nested else ''}{old} to {name}")
        self.names[column] = name
        for row in self.ledger.rows.values():
            holder = row["car"] if is_nested else row
            holder[name] = holder.pop(old)

    def drop_and_add_tag(self) -> None:
        self.alter("drop column tag")
        self.alter("add columns (tag string)")
        for row in self.ledger.rows.values():
            row["tag"] = None


@contextmanager
def altered_table(stage: Stage, kind: str, name: str) -> Iterator[Altered]:
    """Hudi goes by column ids only in a session that has schema-on-read on."""
    spark = stage.hudi.spark
    for key, value in SETTINGS.items():
        spark.conf.set(key, value)
    try:
        table = Altered(stage, kind, name)
        with stage.step("Hudi writes, and renames, drops and adds columns"):
            table.write("insert", range(30))
            table.write("upsert", range(8))
            spark.sql(f"create table {name} using hudi location '{table.ledger.path}'")
            table.rename("note", "remark")
            table.rename("label", "model")
            table.rename("first", "lowest")
            table.rename("second", "low")
            table.drop_and_add_tag()
            table.write("upsert", range(4, 12, 2))
        if stage.hudi.release == "1.0.2":
            stage.skip("Hudi reads the replay's rows", "1.0.2 matches the columns of logs by name, and loses values")
            with stage.step("We read the replay's rows"):
                table.ledger.expect_rows(stage.laketender.read(table.ledger.path), "Laketender")
        else:
            with stage.step("Hudi and we read the replay's rows"):
                table.ledger.expect_replay()
        yield table
    finally:
        for key in SETTINGS:
            spark.conf.unset(key)


@story()
def renamed_columns_mor(stage: Stage) -> None:
    with altered_table(stage, MOR, "renamed_mor") as table:
        ledger = table.ledger
        with stage.step("We compact, and Hudi skips data by the new names"):
            expect(ledger.serve("compact")["receipts"], "we compacted nothing")
            ledger.expect_replay()
            ledger.expect_lookup("remark", ["write 1"])
            ledger.expect_lookup("low", [1001, 1028])
        with stage.step("We run a plan that is older than a rename"):
            table.write("upsert", range(10, 14))
            with ledger.table.write_client({"hoodie.compact.inline.max.delta.commits": "1"}) as client:
                client.scheduleCompaction(stage.hudi.classes.common.util.Option.empty())
            table.rename("note", "comment")
            expect(ledger.serve("compact", "--pending-only")["receipts"], "we compacted nothing")
            ledger.expect_replay()
        with stage.step("We write, and Hudi compacts on top"):
            we_upsert(table, range(12, 16))
            expect(ledger.table.compact(), "Hudi found nothing to compact")
            ledger.expect_replay()


@story("0.15.0", "1.2.0")
def renamed_columns_cow(stage: Stage) -> None:
    with altered_table(stage, COW, "renamed_cow") as table:
        ledger = table.ledger
        with stage.step("We cluster, and Hudi skips data by the new names"):
            expect(ledger.serve("cluster", "--sort-by", "low")["receipts"], "we clustered nothing")
            ledger.expect_replay()
            ledger.expect_lookup("low", [1001, 1028])
        with stage.step("Hudi upserts into our files"):
            table.write("upsert", range(0, 34, 3))
            ledger.expect_replay()


def we_upsert(table: Altered, numbers: range) -> None:
    file = table.ledger.stage.folder / "rows.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in table.rows(numbers)), encoding="utf-8")
    table.ledger.serve("write", str(file), "--index", "bloom")
