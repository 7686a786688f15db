"""Our writer on tables whose partitions Hudi's timestamp and custom key generators make."""

import json
from collections.abc import Callable

from conformance.cases.builder import MOR
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE, Options
from conformance.rows import KEY, PARTITION
from conformance.services.ledger import SCHEMA, SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

TIMESTAMP = "hoodie.keygen.timebased."
HOUR_MS = 3_600_000


@story("0.15.0", "1.2.0")
def writer_timestamp_keys(stage: Stage) -> None:
    """Milliseconds around a change of the clocks, and a null. Hudi 0.15.0 does not store their unit."""
    options = {
        WRITE + "keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
        WRITE + "partitionpath.field": "at",
        TIMESTAMP + "timestamp.type": "EPOCHMILLISECONDS",
        TIMESTAMP + "output.dateformat": "yyyy/MM/dd'T'hh",
        TIMESTAMP + "output.timezone": "America/New_York",
    }
    take_turns(stage, options, "long", lambda number: None if number == 5 else 1_699_164_000_000 + number * 5 * HOUR_MS)


@story("0.15.0", "1.2.0")
def writer_custom_keys(stage: Stage) -> None:
    """A plain field, and text in two formats. Hudi 0.15.0 does not store which field is the timestamp."""
    timestamp = {
        TIMESTAMP + "timestamp.type": "DATE_STRING",
        TIMESTAMP + "input.dateformat": "yyyy-MM-dd'T'HH:mm:ssZ,yyyyMMdd",
        TIMESTAMP + "input.timezone": "UTC",
        TIMESTAMP + "output.dateformat": "yyyy-MM-dd",
        TIMESTAMP + "output.timezone": "GMT-8:00",
    }
    options = {
        WRITE + "keygenerator.class": "org.apache.hudi.keygen.CustomKeyGenerator",
        WRITE + "partitionpath.field": "region:SIMPLE,at:TIMESTAMP",
        WRITE + "hive_style_partitioning": "true",
    }
    texts = [
        "2024-03-01T09:30:00+02:00",
        "20240301",
        "2024-03-01T23:59:59Z",
        "2024-02-29T23:00:00-0930",
        "20240101",
        None,
    ]
    take_turns(stage, options | timestamp, "string", lambda number: texts[number], timestamp)


def take_turns(
    stage: Stage, options: Options, kind: str, value_of: Callable[[int], object], unstored: Options | None = None
) -> None:
    ledger = Ledger(stage, MOR, options | {"hoodie.metadata.index.column.stats.enable": "false"})
    ledger.builder.use_schema(f"{SCHEMA}, at {kind}")

    def rows(numbers: range, write: int) -> list[dict[str, object]]:
        return [{**row_of(number, write), "at": value_of(number)} for number in numbers]

    def placed(notes: list[str]) -> dict[str, str]:
        """Gives each key's partition. Hudi reads the partition columns themselves differently in each release."""
        found = sorted(ledger.table.frame().select(KEY, PARTITION, "note").collect())
        expect([row["note"] for row in found] == notes, f"Hudi reads {found}")
        return {row[KEY]: row[PARTITION] for row in found}

    with stage.step("Hudi writes"):
        ledger.table.write("insert", ledger.builder.frame(rows(range(2), 1)), SERVICES_OFF)
        if unstored:
            ledger.table.set_properties(unstored)
    with stage.step("We update and insert"):
        file = stage.folder / "rows.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows(range(1, 6), 2)), encoding="utf-8")
        ledger.serve("write", str(file), "--index", "bloom")
        ours = placed(["write 1", *["write 2"] * 5])
    with stage.step("Hudi finds each key in the partition where we put it"):
        ledger.table.write("upsert", ledger.builder.frame(rows(range(6), 3)), SERVICES_OFF)
        expect(placed(["write 3"] * 6) == ours, "a key has changed its partition")
