"""Snapshot views: Hudi's cleaner spares what they pin, and Hudi reads and writes their exports."""

import json
import subprocess

from conformance.cases.builder import COW, MOR
from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.hudi.table import HudiTable
from conformance.rows import Row
from conformance.service import Service, running
from conformance.services.ledger import Ledger, row_of
from conformance.services.story import Stage, story

CLEAN = {"hoodie.cleaner.policy": "KEEP_LATEST_FILE_VERSIONS", "hoodie.cleaner.fileversions.retained": "1"}


@story()
def snapshot_cow(stage: Stage) -> None:
    pin_and_export(stage, Ledger(stage, COW))


@story()
def snapshot_mor(stage: Stage) -> None:
    pin_and_export(stage, Ledger(stage, MOR))


def pin_and_export(stage: Stage, ledger: Ledger) -> None:
    with stage.step("Hudi writes on both sides of the boundary, and we compact and cluster"):
        ledger.write("insert", range(20))
        ledger.write("delete", range(3))
        ledger.write("upsert", range(10, 30))
        before = dict(ledger.rows)
        ledger.write("upsert", range(15, 35))
        ledger.serve("compact")
        ledger.serve("cluster", "--quiet-minutes", "0")
        ledger.write("upsert", range(8, 12))
        pinned = dict(ledger.rows)

    with running(stage.laketender, stage.folder) as service:
        with stage.step("We pin the table as it is, and as it was before an event time"):
            lock = {"provider": "filesystem"}
            table = {"path": ledger.table.base_path, "name": "t", "lock": lock, "writer": {"timezone": "UTC"}}
            service.call("POST", "/tables", table)
            service.call("POST", "/snapshots", {"name": "whole", "table": "t"})
            service.call(
                "POST", "/snapshots", {"name": "cut", "table": "t", "eventTime": {"column": "ts", "before": 4}}
            )
        with stage.step("Hudi writes, compacts and cleans, and both snapshots stay as they were"):
            for numbers in (range(40), range(5, 25)):
                ledger.write("upsert", numbers)
                ledger.serve("compact")
            with ledger.table.write_client(CLEAN) as client:
                expect(client.clean().getTotalFilesDeleted() > 0, "Hudi cleaned nothing")
            ledger.expect_rows(queried(service, "whole"), "the snapshot", pinned)
            ledger.expect_rows(queried(service, "cut"), "the snapshot before the boundary", before)
        with stage.step("Spark reads our Parquet export"):
            folder = exported(stage, service, "parquet")
            ledger.expect_rows(to_rows(stage.hudi.spark.read.parquet(folder)), "Spark", before)
        with stage.step("Spark reads what `read` writes as Parquet"):
            file = stage.folder / "read.parquet"
            with file.open("wb") as output:
                command = stage.laketender.command(["read", ledger.table.base_path, "--format", "parquet"])
                subprocess.run(command, stdout=output, check=True)
            ledger.expect_rows(to_rows(stage.hudi.spark.read.parquet(str(file))), "Spark")
        with stage.step("Hudi reads our Hudi export, and upserts into it without doubling a key"):
            exported(stage, service, "hudi")
            copy = HudiTable(stage.hudi, stage.folder / "hudi", {**ledger.table.options, "hoodie.table.name": "cut"})
            ledger.expect_rows(copy.rows(), "Hudi", before)
            rows = [row_of(number, 99) for number in range(25, 33)]
            copy.write("upsert", ledger.builder.frame(rows), {"hoodie.datasource.write.table.type": COW})
            ledger.expect_rows(copy.rows(), "Hudi, after its upsert", {**before, **{row["id"]: row for row in rows}})


def queried(service: Service, name: str) -> list[Row]:
    answer = service.query(f"FROM {json.dumps(name)}")
    return [dict(zip(answer["columns"], row, strict=True)) for row in answer["rows"]]


def exported(stage: Stage, service: Service, kind: str) -> str:
    path = str(stage.folder / kind)
    service.call("POST", "/snapshots/cut/exports", {"path": path, "format": kind})
    service.await_first("/snapshots/cut/exports")
    return path
