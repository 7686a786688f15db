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
    # Hudi distrusts the statistics of milliseconds only in a table from before version 9, as all such tables are.
    ledger = Ledger(stage, options={"hoodie.write.table.version": "8", "hoodie.write.auto.upgrade": "false"})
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
        commit_schema_in_milliseconds(ledger)
        ledger.expect_replay()
    with stage.step("We compact, and Hudi reads and finds the same times"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        ledger.expect_replay()
        frame = ledger.table.frame({"hoodie.enable.data.skipping": "true"})
        ledger.expect_rows(to_rows(frame.where("seen > timestamp'2023-01-01'")), "a filter on seen")


def time_after(span: timedelta) -> str:
    return f"{datetime(1970, 1, 1) + span:%Y-%m-%dT%H:%M:%S.%f}Z"


def commit_schema_in_milliseconds(ledger: Ledger) -> None:
    """Spark has no type of milliseconds, so an empty commit through the write client brings the schema."""
    hudi = ledger.stage.hudi
    resolver = hudi.classes.common.table.TableSchemaResolver(ledger.table.meta_client())
    schema = json.loads(resolver.getTableSchema(False).toString().replace("timestamp-micros", "timestamp-millis"))
    with ledger.table.write_client(SERVICES_OFF) as client:
        client.getConfig().setSchema(json.dumps(schema))
        time = client.startCommit()
        client.commit(time, client.upsert(hudi.spark._jsc.emptyRDD(), time))
