"""Stock Hudi writes to MinIO through s3a, and we run each service there."""

from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.checks import failed_writes
from conformance.checks.contention import share, take_turns, zookeeper_lock
from conformance.checks.failure import expect
from conformance.hudi.files import TableFiles
from conformance.hudi.s3a import through_s3a
from conformance.servers.minio import minio
from conformance.servers.zookeeper import zookeeper
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

COLUMN_STATS = {
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.column.stats.file.group.count": "1",
}


@story(on_s3=True)
def s3_mor(stage: Stage) -> None:
    serve_on_s3(stage, MOR)


@story(on_s3=True)
def s3_cow(stage: Stage) -> None:
    serve_on_s3(stage, COW)


def serve_on_s3(stage: Stage, kind: str) -> None:
    with minio(stage.folder) as bucket, through_s3a(stage.hudi, bucket), zookeeper(stage.folder) as servers:
        ledger = Ledger(stage, kind, COLUMN_STATS)
        ledger.table.url = f"s3a://{bucket.name}/warehouse/trips"
        lock = zookeeper_lock(servers, explicit=stage.hudi.table_version == 6)
        share(ledger, lock)
        with stage.step("Hudi writes"):
            ledger.write("insert", range(10))
            ledger.write("upsert", [0, 1, 20, 21])
        if kind == MOR:
            take_turns(ledger, lock)
        cluster_and_roll_back(ledger)
        restore(ledger)
        clean_and_archive(ledger, kind)


def cluster_and_roll_back(ledger: Ledger) -> None:
    files = TableFiles(ledger.table)
    with ledger.stage.step("We cluster, and Hudi skips data"):
        done(ledger, "cluster", "--sort-by", "amount")
        ledger.expect_lookup("id", ["k0001", "k0020"])
    with ledger.stage.step("We roll back a failed write"):
        failed = failed_writes.reject(ledger, [0, 1, 40, 41])
        expect(files.names(f".hoodie/.temp/{failed}/*"), "the failed write left no markers")
        # An object cannot be backdated, and its heartbeat would take two minutes to expire.
        files.delete(f".hoodie/.heartbeat/{failed}")
        done(ledger, "rollback", failed, "--force")
        left = files.on_timeline(f"{failed}.*") + files.names(f"*/*_{failed}.parquet") + files.names(".hoodie/.temp/*")
        expect(not left, f"{left} remain")


def restore(ledger: Ledger) -> None:
    with ledger.stage.step("We make a savepoint, and restore it after Hudi's next write"):
        saved = dict(ledger.rows)
        savepoint = done(ledger, "savepoint create")["instant"]
        ledger.write("upsert", [2, 3, 30])
        done(ledger, "restore", savepoint)
        done(ledger, "savepoint delete", savepoint)
        ledger.rows = saved
        ledger.expect_replay()


def clean_and_archive(ledger: Ledger, kind: str) -> None:
    stage, files = ledger.stage, TableFiles(ledger.table)
    with stage.step("Hudi writes on, and we clean"):
        ledger.write("upsert", [4, 5])
        ledger.write("delete", [6, 21])
        before = files.names("*/*.parquet")
        done(ledger, "clean", "--keep-commits", "1")
        expect(len(files.names("*/*.parquet")) < len(before), "no base file is gone")
    with stage.step("We compact the metadata table, and archive"):
        done(ledger, "metadata", "--force")
        oldest = ledger.table.instants()[0]["time"]
        done(ledger, "archive", "--keep-min", "2", "--keep-max", "3")
        expect(not files.on_timeline(f"{oldest}*"), f"{oldest} is still active")
        archived = ledger.table.meta_client().getArchivedTimeline()
        expect(archived.containsInstant(oldest), f"Hudi does not find {oldest} in the archive")
    with stage.step("Hudi writes on top, and reads the rows of a replay"):
        # Hudi 1.0.2 cannot read its own logs once a deleted key has returned.
        returning = [] if kind == MOR and stage.hudi.table_version == 8 else [6]
        ledger.write("upsert", [5, 30, *returning])
        ledger.expect_replay()
        ledger.expect_lookup("ts", [1])
        left = files.names(".hoodie/{.temp,.heartbeat,.laketender/changes,.laketender/holders}/*")
        expect(not left, f"{left} remain")


def done(ledger: Ledger, command: str, *arguments: str) -> Any:
    """Gives the last receipt."""
    outcome = ledger.serve(command, *arguments)
    expect(outcome["status"] == "done", f"`{command}` did nothing: {outcome}")
    return outcome["receipts"][-1]
