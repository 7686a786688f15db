"""Clustering and expiry beside a stock writer, which must never fail because of them."""

import json
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import functions

from conformance.cases.builder import COW, MOR
from conformance.checks import disk
from conformance.checks.contention import FILE_LOCK, share
from conformance.checks.failure import expect
from conformance.hudi.table import Options
from conformance.product import TIME_LIMIT_SECONDS
from conformance.servers.process import wait_until
from conformance.services.expiry import ANY_AGE
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

EAST, WEST = range(0, 40, 2), range(1, 40, 2)
CLUSTER_EAST = ("cluster", "--partition", "east", "--sort-by", "amount")
EXPIRE_EAST = ("expire", "--partition", "east", *ANY_AGE)
PACK_INSERTS = {"hoodie.parquet.small.file.limit": "104857600"}
CLEAN_AND_ARCHIVE = {
    "hoodie.table.services.enabled": "true",
    "hoodie.compact.inline": "false",
    "hoodie.clean.automatic": "true",
    "hoodie.cleaner.commits.retained": "1",
    "hoodie.archive.automatic": "true",
    "hoodie.keep.min.commits": "2",
    "hoodie.keep.max.commits": "3",
    "hoodie.commits.archival.batch": "1",
    "hoodie.metadata.compact.max.delta.commits": "1",
}


@story()
def giving_way_cow(stage: Stage) -> None:
    give_way(stage, COW)


@story()
def giving_way_mor(stage: Stage) -> None:
    give_way(stage, MOR)


def give_way(stage: Stage, kind: str) -> None:
    ledger = shared_ledger(stage, kind)
    with stage.step("An insert that Hudi packs into a small file, unannounced, succeeds, and we drop the work"):
        insert = paused_write(ledger, "insert", range(100, 110, 2), PACK_INSERTS)
        with insert as resume, Service(ledger, *CLUSTER_EAST) as ours:
            ours.wait_to_commit()
            resume.touch()
            ours.expect_dropped()
        expect_no_trace(ledger)
    with stage.step("So does an update that began before our rewrite"):
        with paused_write(ledger, "upsert", EAST[::3]) as resume, Service(ledger, *CLUSTER_EAST) as ours:
            ours.wait_to_commit()
            resume.touch()
            ours.expect_dropped()
        expect_no_trace(ledger)
    with stage.step("So does an update that began during it, and has listed our instant"):
        with rewritten(ledger, *CLUSTER_EAST) as ours, paused_write(ledger, "upsert", EAST[::4]) as resume:
            ours.process.send_signal(signal.SIGCONT)
            resume.touch()
            ours.expect_dropped()
        expect_no_trace(ledger)
    with stage.step("So does an update of a partition that we are about to drop"):
        with rewritten(ledger, *EXPIRE_EAST) as ours, paused_write(ledger, "upsert", EAST[::5]) as resume:
            ours.process.send_signal(signal.SIGCONT)
            resume.touch()
            ours.expect_dropped()
        expect_no_trace(ledger)
    clean_and_archive(ledger)


@story()
def giving_way_after_a_kill(stage: Stage) -> None:
    ledger = shared_ledger(stage, COW)
    with stage.step("We are killed with our files written"):
        with rewritten(ledger, *CLUSTER_EAST) as ours:
            ours.process.kill()
        expect(files_of_ours(ledger), "we had written no file")
    with stage.step("Hudi updates those file groups, and reads incrementally past our instant"):
        ledger.write("upsert", EAST[::3])
        ledger.expect_replay()
        query = {"hoodie.datasource.query.type": "incremental", "hoodie.datasource.read.begin.instanttime": "0"}
        ledger.expect_rows(ledger.table.rows(query), "an incremental query")
    with stage.step("Our next run leaves nothing, and fails no write that has listed the dead instant"):
        with paused_write(ledger, "upsert", EAST[::4]):
            ledger.serve("cluster", "--pending-only")
        expect_no_trace(ledger)
    with stage.step("Hudi's own rollback removes another dead clustering"):
        with rewritten(ledger, *CLUSTER_EAST) as ours:
            ours.process.kill()
        (dead,) = pending(ledger)
        with ledger.table.write_client({}) as client:
            expect(client.rollback(dead), f"Hudi did not roll {dead} back")
        expect(not files_of_ours(ledger), "Hudi has left our files")
        ledger.serve("cluster", "--pending-only")
        expect_no_trace(ledger)
    clean_and_archive(ledger)


@story()
def giving_way_beside_a_stream(stage: Stage) -> None:
    ledger = shared_ledger(stage, MOR)
    with stage.step("We cluster beside a writer that updates another partition without a pause"):
        with stream(ledger, "upsert", lambda _: WEST):
            (receipt,) = ledger.serve(*CLUSTER_EAST)["receipts"]
        expect(receipt["rows"] == len(EAST), f"the receipt counts {receipt['rows']} rows")
        ledger.write("upsert", EAST[::3])
        ledger.expect_replay()
    with stage.step("We drop a partition beside it"):
        with stream(ledger, "upsert", lambda _: WEST):
            expect(ledger.serve(*EXPIRE_EAST)["status"] == "done", "the partition has not expired")
        ledger.rows = {key: row for key, row in ledger.rows.items() if row["region"] != "east"}
        ledger.expect_replay()


@story()
def giving_way_beside_appends(stage: Stage) -> None:
    ledger = shared_ledger(stage, COW)
    with stage.step("We cluster the very partitions to which a job appends without a pause"):
        with stream(ledger, "bulk_insert", lambda batch: range(100 + batch * 4, 104 + batch * 4)):
            (receipt,) = ledger.serve("cluster", "--writer-job", "append")["receipts"]
        expect(receipt["after"]["files"] == 2, f"we wrote {receipt['after']}")
        ledger.expect_replay()
    with stage.step("So we do beside inserts that open new files, without being told of them"):
        with stream(ledger, "insert", lambda batch: range(1000 + batch * 4, 1004 + batch * 4)):
            expect(ledger.serve("cluster", "--sort-by", "ts")["status"] == "done", "we have not clustered")
        ledger.expect_replay()
    clean_and_archive(ledger)


def shared_ledger(stage: Stage, kind: str) -> Ledger:
    ledger = Ledger(stage, kind, {"hoodie.index.type": "SIMPLE"})
    share(ledger, FILE_LOCK)
    with stage.step("Hudi writes small files"):
        ledger.write("insert", range(20))
        ledger.write("insert", range(20, 40))
    return ledger


def clean_and_archive(ledger: Ledger) -> None:
    with ledger.stage.step("We cluster, and Hudi writes, cleans and archives all our instants"):
        ledger.serve("cluster", "--sort-by", "amount")
        for _ in range(5):
            ledger.write("upsert", range(0, 40, 7), CLEAN_AND_ARCHIVE)
        left = disk.completed(ledger.path, "replacecommit")
        expect(not left, f"{left} were not archived")
        expect(disk.completed(ledger.path, "clean") or len(disk.base_files(ledger.path)) == 2, "nothing was cleaned")
        ledger.expect_replay()


class Service:
    """One of our commands, in the background."""

    def __init__(self, ledger: Ledger, command: str, *arguments: str) -> None:
        self.log = ledger.stage.folder / f"{command}.log"
        with self.log.open("wb") as log:
            line = ledger.stage.laketender.command(ledger.arguments(command, *arguments))
            self.process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=log)

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def wait_to_commit(self) -> None:
        """Its files are then written, and it does not hold the lock."""
        wait_until(lambda: self.process.poll() is not None or "safe moment" in self.log.read_text(), "our rewrite")
        expect(self.process.poll() is None, f"we did not wait for the write: {self.log.read_text()}")

    def expect_dropped(self) -> None:
        output, _ = self.process.communicate(timeout=TIME_LIMIT_SECONDS)
        expect(self.process.returncode == 0, f"we failed: {self.log.read_text()}")
        outcome: Any = json.loads(output)
        expect(not outcome["receipts"] and "dropped the work" in outcome["reason"], f"the outcome is {outcome}")


@contextmanager
def rewritten(ledger: Ledger, *command: str) -> Iterator[Service]:
    """A command that is frozen just before its commit. A write to the other partition holds it there."""
    with paused_write(ledger, "upsert", WEST[:2]):
        ours = Service(ledger, *command)
        try:
            ours.wait_to_commit()
        finally:
            ours.process.send_signal(signal.SIGSTOP)
    with ours:
        yield ours


@contextmanager
def paused_write(ledger: Ledger, operation: str, numbers: range, options: Options | None = None) -> Iterator[Path]:
    """A write that has loaded the timeline, and has not looked its keys up. It goes on once the file exists."""
    ledger.writes += 1
    reached, resume = (ledger.stage.folder / f"write-{ledger.writes}.{name}" for name in ("reached", "resume"))

    def pass_when_told() -> bool:
        reached.touch()
        while not resume.exists():
            time.sleep(0.02)
        return True

    rows = [row_of(number, ledger.writes) for number in numbers]
    frame = ledger.builder.frame(rows).where(functions.udf(pass_when_told, "boolean").asNondeterministic()())
    with ThreadPoolExecutor(1) as writer:
        write = writer.submit(ledger.table.write, operation, frame, {**SERVICES_OFF, **(options or {})})
        try:
            wait_until(lambda: write.done() or reached.exists(), "the write to begin")
            yield resume
        finally:
            resume.touch()
        write.result()
    ledger.rows |= {row["id"]: row for row in rows}


@contextmanager
def stream(ledger: Ledger, operation: str, batch: Callable[[int], range]) -> Iterator[None]:
    """Writes back to back until the block ends. `batch` gives the rows for the number of writes so far."""
    is_over = threading.Event()

    def write_until_over() -> None:
        while not is_over.is_set():
            ledger.write(operation, batch(ledger.writes))

    with ThreadPoolExecutor(1) as writer:
        writes = writer.submit(write_until_over)
        try:
            wait_until(lambda: writes.done() or pending(ledger), "the first write")
            yield
        finally:
            is_over.set()
        writes.result()


def expect_no_trace(ledger: Ledger) -> None:
    expect(not pending(ledger), f"{pending(ledger)} are pending")
    expect(not files_of_ours(ledger), f"we have left {files_of_ours(ledger)}")
    left = [*ledger.path.glob(".hoodie/.temp/*"), *ledger.path.glob(".hoodie/.heartbeat/[0-9]*")]
    expect(not left, f"{left} are left")
    ledger.expect_replay()


def pending(ledger: Ledger) -> list[str]:
    return [instant["time"] for instant in ledger.table.instants() if instant["state"] != "COMPLETED"]


def files_of_ours(ledger: Ledger) -> list[str]:
    """Those that no write of Hudi's has made."""
    writes = {name[:17] for action in ("commit", "deltacommit") for name in disk.completed(ledger.path, action)}
    return [file.name for file in disk.base_files(ledger.path) if file.stem[-17:] not in writes]
