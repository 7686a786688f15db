"""Queries that are planned while a commit lands."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from threading import Event

from pyspark.sql import DataFrame

from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.rows import Row
from conformance.services.ledger import REGIONS, Ledger, by_key
from conformance.services.story import Stage, story

READERS = 8
CLUSTERINGS = 40


@story()
def planning_readers(stage: Stage) -> None:
    """Readers plan through the metadata table without a pause, while we replace a partition's files."""
    ledger = Ledger(stage)
    ledger.write("upsert", range(200))
    over = Event()
    with stage.step("No query loses a partition to our commit"), ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(plan_until, over, ledger) for _ in range(READERS)]
        try:
            for number in range(CLUSTERINGS):
                result = ledger.serve("cluster", "--partition", "west", "--sort-by", "id" if number % 2 else "amount")
                expect(result["status"] == "done", f"clustering {number} had nothing to do")
        finally:
            over.set()
        plans = [plan for reader in readers for plan in reader.result()]
        expect(len(plans) > CLUSTERINGS, f"only {len(plans)} queries were planned")
        short = [plan for plan in plans if plan != set(REGIONS)]
        expect(not short, f"{len(short)} of {len(plans)} queries lacked a partition")
    with stage.step("The rows are those of the replay"):
        ledger.expect_replay()


def plan_until(over: Event, ledger: Ledger) -> list[set[str]]:
    """The partitions in which each query would read files."""
    plans = []
    while not over.is_set():
        files = ledger.table.frame({"hoodie.metadata.enable": "true"}).inputFiles()
        plans.append({PurePath(file).parent.name for file in files})
    return plans


@story()
def straddling_readers(stage: Stage) -> None:
    """A write lands between a query's `load` and its planning. Laketender has no part in this."""
    ledger = Ledger(stage)
    for _ in range(2):
        ledger.write("upsert", range(0, 40, 2))
    before = dict(ledger.rows)
    plain, listed = ledger.table.frame(), ledger.table.frame()
    pinned = ledger.table.frame({"as.of.instant": ledger.table.instants()[-1]["time"]})
    ledger.write("upsert", [0, 2, 100, 102], {"hoodie.parquet.small.file.limit": "0"})
    whole = (before, ledger.rows)
    if stage.hudi.table_version == 6:
        with stage.step("Hudi alone shows the write's inserts without its updates"):
            ledger.expect_rows(to_rows(plain), "The query", {**ledger.rows, **before})
    else:
        with stage.step("The query sees all of the write or none"):
            expect(by_key(to_rows(plain), "The query") in whole, "it saw a part")
    with stage.step("A query as of an instant sees none of it"):
        ledger.expect_rows(to_rows(pinned), "The query", before)
    with stage.step("A query that lists its files first sees all of it or none"):
        expect(by_key(rows_listed_first(stage, listed), "The query") in whole, "it saw a part")


def rows_listed_first(stage: Stage, frame: DataFrame) -> list[Row]:
    """0.15.0 picks the last instant for its logs, and then reloads the timeline to list files. This swaps the two."""
    if stage.hudi.table_version == 6:
        frame._jdf.queryExecution().analyzed().relation().sizeInBytes()
    return to_rows(frame)
