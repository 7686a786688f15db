"""Timestamps in milliseconds that carry the label of microseconds, as Hudi Streamer wrote them before 1.1."""

import json
from datetime import datetime, timedelta

from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.services.ledger import SCHEMA, SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

FIRST_MILLISECOND = 1_700_000_000_123


@story("1.2.0")
def mislabelled_timestamps(stage: Stage) -> None:
    """The statistics of version 9 carry the wrong label too, so Hudi's filter finds no row before a compaction."""
    compact_and_filter(stage, Ledger(stage))


@story("1.2.0")
def mislabelled_timestamps_version_8(stage: Stage) -> None:
    options = {"hoodie.write.table.version": "8", "hoodie.write.auto.upgrade": "false"}
    compact_and_filter(stage, Ledger(stage, options=options))


@story("1.2.0")
def mislabelled_timestamps_local(stage: Stage) -> None:
    """Local timestamps were stored as plain longs."""
    ledger = with_unlabelled_longs(stage)
    with stage.step("We compact, and Hudi finds the times"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        expect_local_times(ledger)
    with stage.step("Hudi finds them after we have compacted the metadata table"):
        expect(ledger.serve("metadata", "--force")["receipts"], "we compacted nothing")
        expect_local_times(ledger)


@story("1.2.0")
def mislabelled_timestamps_local_written(stage: Stage) -> None:
    ledger = with_unlabelled_longs(stage)
    with stage.step("We write a time into every row, and Hudi finds the times"):
        rows = stage.folder / "rows.jsonl"
        rows.write_text("".join(json.dumps({**row_of(n, 3), "seen": "2023-12-01T00:00:00"}) + "\n" for n in range(12)))
        flags = ["--lock", "filesystem", "--timezone", "UTC", "--index", "SIMPLE"]
        stage.laketender.succeed(["write", str(ledger.path), str(rows), *flags])
        expect_local_times(ledger)
    with stage.step("Hudi finds them after we have compacted"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        expect_local_times(ledger)


def with_unlabelled_longs(stage: Stage) -> Ledger:
    ledger = Ledger(stage)
    ledger.builder.use_schema(f"{SCHEMA}, seen long")

    def write(operation: str, numbers: range, ts: int) -> None:
        rows = [{**row_of(number, ts), "seen": FIRST_MILLISECOND + number * ts} for number in numbers]
        ledger.table.write(operation, ledger.builder.frame(rows), SERVICES_OFF)

    with stage.step("Hudi stores longs, and then commits a schema of local timestamps"):
        write("insert", range(12), 1)
        write("upsert", range(4), 2)
        commit_type_of_seen(ledger, "local-timestamp-millis")
    return ledger


def expect_local_times(ledger: Ledger) -> None:
    frame = ledger.table.frame({"hoodie.enable.data.skipping": "true"})
    for condition in ("seen > timestamp_ntz'2023-01-01'", "seen < timestamp_ntz'2024-01-01'", "seen is not null"):
        found = len(frame.where(condition).collect())
        expect(found == 12, f"{condition} finds {found} of 12 rows")


def compact_and_filter(stage: Stage, ledger: Ledger) -> None:
    ledger.builder.use_schema(f"{SCHEMA}, seen timestamp")

    def write(operation: str, numbers: range, ts: int) -> None:
        counts = {number: FIRST_MILLISECOND + number * ts for number in numbers}
        stored = [{**row_of(n, ts), "seen": time_after(timedelta(microseconds=c))} for n, c in counts.items()]
        ledger.table.write(operation, ledger.builder.frame(stored), SERVICES_OFF)
        for row, count in zip(stored, counts.values(), strict=True):
            ledger.rows[row["id"]] = {**row, "seen": time_after(timedelta(milliseconds=count))}

    with stage.step("Hudi stores milliseconds as microseconds, and then commits a schema of milliseconds"):
        write("insert", range(12), 1)
        write("upsert", range(4), 2)
        commit_type_of_seen(ledger, "timestamp-millis")
        ledger.expect_replay()
    with stage.step("We compact, and Hudi reads and finds the same times"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        expect_times(ledger)
    with stage.step("Hudi finds them after we have compacted the metadata table"):
        expect(ledger.serve("metadata", "--force")["receipts"], "we compacted nothing")
        expect_times(ledger)


def expect_times(ledger: Ledger) -> None:
    ledger.expect_replay()
    frame = ledger.table.frame({"hoodie.enable.data.skipping": "true"})
    ledger.expect_rows(to_rows(frame.where("seen > timestamp'2023-01-01'")), "a filter on seen")


def time_after(span: timedelta) -> str:
    return f"{datetime(1970, 1, 1) + span:%Y-%m-%dT%H:%M:%S.%f}Z"


def commit_type_of_seen(ledger: Ledger, logical_type: str) -> None:
    """Spark has no type of milliseconds, so an empty commit through the write client brings the schema."""
    hudi = ledger.stage.hudi
    resolver = hudi.classes.common.table.TableSchemaResolver(ledger.table.meta_client())
    schema = json.loads(resolver.getTableSchema(False).toString())
    schema["fields"][-1]["type"] = ["null", {"type": "long", "logicalType": logical_type}]
    with ledger.table.write_client(SERVICES_OFF) as client:
        client.getConfig().setSchema(json.dumps(schema))
        time = client.startCommit()
        client.commit(time, client.upsert(hudi.spark._jsc.emptyRDD(), time))
