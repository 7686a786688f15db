"""Rollbacks of failed writes and services, and restores to a savepoint."""

import shutil
from collections.abc import Callable
from pathlib import Path

from conformance.cases.builder import COW, MOR
from conformance.checks import cleaner, disk, failed_writes
from conformance.checks.failure import expect
from conformance.hudi.table import Options
from conformance.services.cleaning import hudi_archives
from conformance.services.clustering import hudi_plans_clustering, record_index_options
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

COMPACT_METADATA = {"hoodie.metadata.compact.max.delta.commits": "1"}
NATIVELY = ("--engine", "native")


@story()
def rollback_mor(stage: Stage) -> None:
    roll_back_and_write_on(stage, MOR)


@story()
def rollback_cow(stage: Stage) -> None:
    roll_back_and_write_on(stage, COW)


def roll_back_and_write_on(stage: Stage, kind: str) -> None:
    ledger = Ledger(stage, kind, all_indexes(stage))
    with stage.step("Two writes of Hudi's fail, and a later one succeeds"):
        ledger.write("insert", range(20))
        rejected = failed_writes.reject(ledger, [0, 1, 2, 3, 20, 21])
        died = failed_writes.die_at_commit(ledger, "upsert", [4, 5, 6, 7, 22, 23])
        ledger.write("upsert", [0, 4, 9])
    with stage.step("We spare the write whose heartbeat goes on"):
        failed_writes.set_heartbeat(ledger.path, rejected, expired=True)
        failed_writes.set_heartbeat(ledger.path, died, expired=False)
        expect_rolled_back(ledger, [rejected])
    with stage.step("We roll it back once its heartbeat has expired"):
        failed_writes.set_heartbeat(ledger.path, died, expired=True)
        expect_rolled_back(ledger, [died])
        expect_settled(ledger)
        ledger.expect_lookup("ts", [1])
    # An index that still knew a failed insert would send its key to a file group that is gone.
    with stage.step("Hudi writes a failed write's keys, and compacts the metadata table"):
        ledger.write("upsert", [1, 20, 22])
        write_and_compact_metadata(ledger, [5, 23])
    # Whatever is older than the active timeline counts as committed.
    with stage.step("Hudi archives past the failed writes, and their rows stay away"):
        hudi_archives(
            ledger.table, {"hoodie.commits.archival.batch": "1", "hoodie.compact.inline.max.delta.commits": "1"}
        )
        oldest = disk.completed(ledger.path, "deltacommit" if kind == MOR else "commit")[0]
        expect(oldest > died, f"the active timeline still begins at {oldest}")
        ledger.expect_replay()
        ledger.expect_lookup("id", ["k0002", "k0022", "k0023"])
    if kind == MOR:
        hudi_compacts(stage, ledger)


@story()
def rollback_handover(stage: Stage) -> None:
    ledger = Ledger(stage)
    with stage.step("A write of Hudi's dies, and we roll it back"):
        ledger.write("insert", range(10))
        died = failed_writes.die_at_commit(ledger, "upsert", [0, 1, 10, 11])
        failed_writes.set_heartbeat(ledger.path, died, expired=True)
        before = shutil.copytree(ledger.path, stage.folder / "before")
        (ours,) = expect_rolled_back(ledger, [died])
        after = shutil.copytree(ledger.path, stage.folder / "after")

    def add_pending_files(source: Path, time: str) -> None:
        for file in disk.timeline_folder(source).glob(f"{time}.*"):
            if file.suffix in failed_writes.PENDING:
                shutil.copy(file, disk.timeline_folder(ledger.path))

    def just_planned() -> None:
        put_back(ledger, before)
        add_pending_files(after, ours)

    def not_completed() -> None:
        put_back(ledger, after)
        failed_writes.uncomplete(ledger.path, ours)

    def instant_not_deleted() -> None:
        not_completed()
        add_pending_files(before, died)

    deaths: dict[str, Callable[[], None]] = {
        "after its plan": just_planned,
        "before it deleted the write's instant": instant_not_deleted,
        "before it completed": not_completed,
    }
    for when, leave in deaths.items():
        with stage.step(f"Hudi finishes our rollback that died {when}"):
            leave()
            failed_writes.hudi_rolls_back_failed_writes(ledger.table)
            expect(disk.completed(ledger.path, "rollback") == [ours], f"Hudi did not complete {ours}")
            expect(not list(ledger.path.glob(f"*/*_{died}.*")), "a file of the failed write is left")
            expect_nothing_pending(ledger)
            ledger.expect_rows(ledger.table.rows({"hoodie.metadata.enable": "true"}), "Hudi")
    with stage.step("We run the rollback that Hudi planned, and Hudi writes on"):
        put_back(ledger, before)
        hudis = failed_writes.hudi_plans_rollback(ledger.table, died)
        (receipt,) = ledger.serve("rollback", "--pending-only", "--force", *NATIVELY)["receipts"]
        expect((receipt["instant"], receipt["plannedBy"]) == (hudis, "writer"), f"{hudis} was not run: {receipt}")
        ledger.write("upsert", [1, 11])
        expect_settled(ledger)


@story()
def rollback_services(stage: Stage) -> None:
    ledger = Ledger(stage, MOR, all_indexes(stage))
    with stage.step("A compaction of Hudi's dies, and a write follows it"):
        ledger.write("insert", range(10))
        ledger.write("upsert", range(5, 15))
        (compaction,) = ledger.table.compact()
        failed_writes.uncomplete(ledger.path, compaction)
        ledger.write("upsert", [0, 5])
    with stage.step("We roll the compaction back, and keep its plan"):
        expect_rolled_back(ledger, [compaction], compaction, "--force")
        pending = [(i["time"], i["state"]) for i in ledger.table.instants() if i["state"] != "COMPLETED"]
        expect(pending == [(compaction, "REQUESTED")], f"pending are {pending}")
        expect(not list(ledger.path.glob(f"*/*_{compaction}.parquet")), "a file of the compaction is left")
        ledger.expect_replay()
    hudi_compacts(stage, ledger)
    with stage.step("A clustering of Hudi's dies, and we roll it back with its plan"):
        clustering = hudi_clusters(ledger)
        failed_writes.uncomplete(ledger.path, clustering)
        expect_rolled_back(ledger, [clustering], clustering, "--force")
    with stage.step("Hudi updates the file groups that the clustering had claimed"):
        write_and_compact_metadata(ledger, range(0, 15, 2))
        expect_settled(ledger)
        ledger.expect_lookup("id", ["k0001", "k0014"])


@story()
def restore_mor(stage: Stage) -> None:
    restore_and_write_on(stage, MOR)


@story()
def restore_cow(stage: Stage) -> None:
    restore_and_write_on(stage, COW)


def restore_and_write_on(stage: Stage, kind: str) -> None:
    ledger = Ledger(stage, kind, all_indexes(stage))
    table = ledger.table
    with stage.step("Hudi writes, and makes a savepoint"):
        ledger.write("insert", range(20))
        # Beside these indexes, a secondary one makes the next upsert of 1.2.0 throw.
        if kind == MOR and stage.hudi.table_version == 8:
            ledger.index_notes()
        ledger.write("upsert", range(6))
        savepoint, saved_rows = table.instants()[-1]["time"], dict(ledger.rows)
        with table.write_client({}) as client:
            client.savepoint(savepoint, "conformance", "before the writes that are undone")
    with stage.step("Hudi deletes, compacts, clusters, cleans and compacts the metadata table"):
        ledger.write("delete", [2, 3, 10])
        if kind == MOR:
            table.compact()
        write_and_compact_metadata(ledger, [0, 1, 20, 21])
        hudi_clusters(ledger)
        expect(cleaner.hudi_cleans(table, "--keep-versions", "1"), "Hudi cleaned nothing")
        failed_writes.set_heartbeat(ledger.path, failed_writes.die_at_commit(ledger, "upsert", [4, 22]), expired=True)
    with stage.step("We restore, and Hudi reads the savepoint's rows"):
        before = disk.format_of(ledger.path)
        ledger.serve("restore", savepoint, *NATIVELY)
        expect(disk.format_of(ledger.path) == before, "the table's version or indexes have changed")
        ledger.rows = saved_rows
        expect_settled(ledger)
        ledger.expect_lookup("id", ["k0002", "k0010"])
        ledger.expect_lookup("note", ["write 2"])
    # A stale record index would double the keys that were deleted, and lose those that were moved or added.
    with stage.step("Hudi writes through its record index, and compacts the metadata table"):
        ledger.write("upsert", [2, 5, 20])
        write_and_compact_metadata(ledger, [10, 21, 22])
        expect_settled(ledger)
    if kind == MOR:
        hudi_compacts(stage, ledger)


def all_indexes(stage: Stage) -> Options:
    stats = {"enable": "true", "file.group.count": "1"}
    # Spark on 1.0.2 cannot read a compacted metadata table that has the ranges of a decimal.
    if stage.hudi.table_version == 8:
        stats["column.list"] = "id,ts,note"
    return record_index_options(stage) | {f"hoodie.metadata.index.column.stats.{key}": stats[key] for key in stats}


def expect_rolled_back(ledger: Ledger, times: list[str], *arguments: str) -> list[str]:
    """Gives the times of our rollbacks."""
    receipts = ledger.serve("rollback", *arguments, *NATIVELY)["receipts"]
    undone = [receipt["rolledBack"]["time"] for receipt in receipts]
    expect(undone == times, f"we rolled back {undone}, and not {times}")
    return [receipt["instant"] for receipt in receipts]


def expect_settled(ledger: Ledger) -> None:
    expect_nothing_pending(ledger)
    ledger.expect_replay()
    cleaner.expect_listing_matches_storage(ledger.table)


def expect_nothing_pending(ledger: Ledger) -> None:
    pending = [instant for instant in ledger.table.instants() if instant["state"] != "COMPLETED"]
    expect(not pending, f"pending are {pending}")


def put_back(ledger: Ledger, copy: Path) -> None:
    """In the same place, since plans hold absolute paths."""
    shutil.rmtree(ledger.path)
    shutil.copytree(copy, ledger.path)


def write_and_compact_metadata(ledger: Ledger, numbers: range | list[int]) -> None:
    before = disk.completed(ledger.path / disk.METADATA_TABLE, "commit")
    ledger.write("upsert", numbers, COMPACT_METADATA)
    expect(
        disk.completed(ledger.path / disk.METADATA_TABLE, "commit") != before, "the metadata table was not compacted"
    )


def hudi_compacts(stage: Stage, ledger: Ledger) -> None:
    with stage.step("Hudi compacts"):
        expect(ledger.table.compact(), "Hudi found nothing to compact")
        ledger.expect_rows(ledger.table.rows({"hoodie.datasource.query.type": "read_optimized"}), "Hudi's base files")


def hudi_clusters(ledger: Ledger) -> str:
    time = hudi_plans_clustering(ledger)
    with ledger.table.write_client({}) as client:
        client.cluster(time, True)
    return time
