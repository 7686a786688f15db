"""What the native writer does beyond plain upserts, as stock Hudi sees it."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from conformance.cases.builder import MODEL
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE
from conformance.product import CHECKOUT
from conformance.services.ledger import SCHEMA, row_of
from conformance.services.shared_ledger import SharedLedger, index_options
from conformance.services.story import Stage, story
from conformance.services.writer import CREATING

STATS = {"hoodie.metadata.index.column.stats.enable": "true"}
BLOOM_IN_METADATA = {"hoodie.bloom.index.use.metadata": "true", "hoodie.metadata.index.bloom.filter.enable": "true"}


@story()
def writer_evolution(stage: Stage) -> None:
    ledger = SharedLedger(stage, options=STATS | BLOOM_IN_METADATA)
    with stage.step("Hudi finds our rows by their statistics, in a log and in a new partition"):
        ledger.builder.use_schema(f"{SCHEMA}, size int")
        ledger.theirs(ledger.rows_of(range(20), {"size": 1}))
        ledger.ours("upsert", [0, 2], size=70, note="zebra")
        ledger.ours("upsert", [50, 51], size=-5, region="north")
        for column, values in (("size", [70]), ("size", [-5]), ("size", [1]), ("note", ["zebra"])):
            ledger.expect_lookup(column, values)
    with stage.step("Hudi reads added columns and a widened one"):
        added = {"colour": "red", "place": {"lat": 1.5, "tags": ["a", "b"]}}
        ledger.rows = {key: {**row, "colour": None, "place": None} for key, row in ledger.rows.items()}
        ledger.ours("upsert", [4, 41], size=2**40, **added)
        ledger.expect_replay()
        for column, found in (("colour", "red"), ("size", 2**40), ("size", 70)):
            ledger.expect_lookup(column, [found])
    with stage.step("Hudi upserts and compacts under the new schema"):
        ledger.builder.use_schema(f"{SCHEMA}, size long, colour string, place struct<lat: double, tags: array<string>>")
        ledger.theirs(ledger.rows_of(range(3, 45, 2), {"size": 3, "colour": "blue", "place": None}))
        ledger.table.compact()
        ledger.expect_replay()
        ledger.expect_lookup("colour", ["red"])


@story(*CREATING)
def writer_partial_updates(stage: Stage) -> None:
    ledger = SharedLedger(stage, options={WRITE + "payload.class": f"{MODEL}PartialUpdateAvroPayload"})
    ledger.creation += ["--partial-updates"]
    with stage.step("Two streams fill one row"):
        rows = ledger.rows_of(range(10), {})
        for left_out in ("note", "amount"):
            ledger.put("upsert", [{name: row[name] for name in row if name != left_out} for row in rows])
        ledger.rows = {row["id"]: row for row in rows}
        ledger.expect_replay()
    with stage.step("Hudi's partial update keeps the rest"):
        ledger.theirs([{**rows[0], "ts": 9, "amount": None, "note": "new"}])
        ledger.rows[rows[0]["id"]] = {**rows[0], "ts": 9, "note": "new"}
        ledger.expect_replay()


@story(*CREATING)
def writer_keys(stage: Stage) -> None:
    designs = {
        "two key fields": ("id,region", "region", "BUCKET"),
        "two partition fields": ("id", "region,day", "BLOOM"),
        "no partition": ("id,day", "", "BLOOM"),
    }
    for position, (name, (key, partition, index)) in enumerate(designs.items()):
        with stage.step(f"Hudi makes the same keys and partitions with {name}"):
            ledger = SharedLedger(stage, options=index_options(stage, index.lower()), name=f"table{position}")
            ledger.builder.use_schema(f"{SCHEMA}, day date")
            ledger.table.options |= {WRITE + "recordkey.field": key, WRITE + "partitionpath.field": partition}
            ledger.creation = [*ledger.creation[:4], "--key", key, "--ordering", "ts", "--column", "day:date"]
            ledger.creation += ["--partition-by", partition] if partition else []
            values: dict[str, object] = {"region": "a/b é", "day": "2024-02-29"}
            ledger.ours("upsert", range(10), **values)
            ledger.theirs(ledger.rows_of(range(5, 15), values))
            ledger.ours("upsert", range(12, 18), **values)
            # From 1.0 on, Hudi's reader can take a partition's value from its path, which is escaped.
            found = ledger.table.rows()
            ledger.expect_rows([{**row, "region": values["region"]} for row in found], "Hudi")


@story("1.0.2", "1.2.0")
def writer_secondary_index(stage: Stage) -> None:
    ledger = SharedLedger(stage, options=index_options(stage, "record"))
    with stage.step("Hudi's secondary index finds the rows that we write"):
        ledger.write("upsert", range(20))
        ledger.index_notes()
        # Hudi 1.0.2 escapes a dollar sign when it writes the index, and not when it searches it.
        logged = "in a $log" if stage.hudi.table_version >= 9 else "in a log"
        ledger.ours("upsert", [0, 2], note=logged)
        ledger.ours("upsert", [1, 31], note="in a base file")
        ledger.ours("delete", [2, 4])
        for note in (logged, "in a base file", "write 1"):
            ledger.expect_lookup("note", [note])


@story()
def writer_beside_hudi(stage: Stage) -> None:
    ledger = SharedLedger(stage)
    with stage.step("Our write outlasts a compaction that was pending"):
        ledger.write("upsert", range(20))
        ledger.ours("delete", [2, 3])
        with ledger.table.write_client({"hoodie.compact.inline.max.delta.commits": "1"}) as client:
            expect(client.scheduleCompaction(stage.hudi.classes.common.util.Option.empty()).isPresent(), "no plan")
        # On version 8, the deleted key would wait for the compaction.
        ledger.ours("upsert", [4, 21] if stage.hudi.table_version == 8 else [2, 4, 21])
        ledger.table.compact({"hoodie.compact.inline.max.delta.commits": "100"})
        ledger.ours("upsert", [2])
        ledger.expect_replay()
    with stage.step("Hudi rolls back our write that was killed at its commit"):
        rows = [row_of(number, 99) for number in (4, 6, 23)]
        command = stage.laketender.command(ledger.arguments("write", *ledger.write_arguments("upsert", rows)))
        killer = CHECKOUT / "testing" / "proof" / "signal-at-commit.js"
        command[1:1] = ["--import", killer.as_uri()]
        subprocess.run(command, env={**os.environ, "SIGNAL_AT_COMMIT": "SIGKILL"}, capture_output=True, check=False)
        (pending,) = (each["time"] for each in ledger.table.instants() if each["state"] != "COMPLETED")
        (ledger.path / ".hoodie" / "lock").unlink()
        with ledger.table.write_client({}) as client:
            expect(client.rollback(pending), "Hudi rolled nothing back")
        ledger.ours("upsert", [6, 8])
        ledger.expect_replay()
    with stage.step("Both write at once, and neither loses a row"):
        ours = [ledger.rows_of([100 + 2 * number, 0], {}) for number in range(4)]
        with ThreadPoolExecutor(1) as pool:
            writing = pool.map(lambda rows: ledger.put("upsert", rows), ours)
            for numbers in ([1, 3], [5, 101]):
                ledger.write("upsert", numbers)
            list(writing)
        ledger.expect_replay()
