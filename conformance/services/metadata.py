"""Upkeep of the metadata table: Hudi reads the same records from our base files, and writes and compacts on top."""

import base64
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.table import HudiTable
from conformance.services.clustering import record_index_options
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

HUDI_COMPACTS = {"hoodie.metadata.compact.max.delta.commits": "1"}
FILE_INDEXES = {
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
    # More groups than files, so that some base files are empty.
    "hoodie.metadata.index.bloom.filter.file.group.count": "7",
    "hoodie.bloom.index.use.metadata": "true",
    # 1.2.0 then reads the bloom filters of the metadata table's own base files.
    "hoodie.metadata.bloom.filter.enable": "true",
}


@story()
def metadata_file_indexes(stage: Stage) -> None:
    """Files, bloom filters and statistics of a copy-on-write table, through a clean and a crash."""
    # 1.0.2 cannot read its metadata table as a table once a log changes a base file's decimal range.
    columns = {"hoodie.metadata.index.column.stats.column.list": "ts,note"} if stage.hudi.table_version == 8 else {}
    ledger = Ledger(stage, COW, FILE_INDEXES | columns)
    with stage.step("Hudi writes, and we clean"):
        ledger.write("insert", range(20))
        ledger.write("upsert", range(10))
        ledger.serve("clean", "--keep-versions", "1")
    with stage.step("We leave the metadata table to the writer"):
        outcome = ledger.serve("metadata")
        expect(outcome["status"] == "nothing-to-do" and "to the writers" in outcome["reason"], f"{outcome}")
    with stage.step("We compact it, and Hudi reads the same records"):
        base_files = compact(ledger)["metadata-compaction"]["baseFiles"]
        expect(any(file["records"] == 0 for file in base_files), "no base file is empty")
    with stage.step("Hudi upserts through the bloom filters"):
        ledger.write("upsert", range(15, 25))
    with stage.step("We compact, clean and archive it"):
        ledger.serve("archive", "--keep-min", "2", "--keep-max", "2")
        earlier = archived_count(ledger)
        steps = compact(ledger)
        expect(set(steps) == {"metadata-compaction", "metadata-cleaning", "metadata-archival"}, f"{set(steps)}")
        archived = archived_count(ledger) - earlier
        expect(archived == steps["metadata-archival"]["instants"], f"Hudi finds {archived} archived instants")
        ledger.expect_lookup("ts", [3])
    with stage.step("Hudi finishes a compaction that we began"):
        ledger.write("upsert", range(0, 30, 3))
        time = ledger.serve("metadata", "--force")["receipts"][0]["instant"]
        for completed in disk.timeline_folder(metadata_folder(ledger)).glob(f"{time}*.commit"):
            completed.unlink()
        ledger.write("upsert", range(0, 30, 4))
        expect(time in disk.completed(metadata_folder(ledger), "commit"), "the compaction is still pending")
        ours = list(metadata_folder(ledger).glob(f"*/*_0-0-0_{time}.hfile"))
        expect(not ours, f"Hudi left {ours} beside its own files")
        ledger.expect_replay()
        ledger.expect_lookup("ts", [3])


@story()
def metadata_key_indexes(stage: Stage) -> None:
    """The record index of a merge-on-read table, in several blocks, and from table version 8 a secondary index."""
    ledger = Ledger(stage, MOR, record_index_options(stage))
    with stage.step("Hudi writes"):
        ledger.write("insert", range(4000))
        if stage.hudi.table_version > 6:
            ledger.index_notes()
        ledger.write("delete", range(100, 200))
    with stage.step("We compact the metadata table, and Hudi reads the same records"):
        compact(ledger)
    with stage.step("Hudi upserts through the record index"):
        groups = {found["fileId"] for found in ledger.table.file_slices()}
        ledger.write("upsert", range(200, 4000, 97))
        expect({found["fileId"] for found in ledger.table.file_slices()} == groups, "an update opened a file group")
        ledger.write("delete", range(290, 300))
    with stage.step("We fold the changes into our base files"):
        compact(ledger)
        ledger.expect_lookup("id", ["k0003", "k0150", "k0297", "k3999"])
        ledger.expect_lookup("note", ["write 3"])
    with stage.step("Hudi writes, and compacts on top"):
        ours = disk.completed(metadata_folder(ledger), "commit")
        ledger.write("upsert", range(0, 4000, 131))
        ledger.write("upsert", range(0, 4000, 151), HUDI_COMPACTS)
        expect(disk.completed(metadata_folder(ledger), "commit")[-1] > ours[-1], "Hudi compacted nothing")
        ledger.expect_replay()
        ledger.expect_lookup("note", ["write 3"])


def compact(ledger: Ledger) -> dict[str, Any]:
    """Gives the receipts by their steps, once Hudi has read the same records after as before."""
    before = records_of(ledger)
    receipts = ledger.serve("metadata", "--force", "--keep-min", "2", "--keep-max", "2")["receipts"]
    changed = before ^ records_of(ledger)
    expect(not changed, f"{len(changed)} records differ, such as {sorted(changed)[:2]}")
    steps = {receipt["step"]: receipt for receipt in receipts}
    expect("metadata-compaction" in steps, f"we did only {list(steps)}")
    return steps


def records_of(ledger: Ledger) -> set[str]:
    frame = metadata_table(ledger).frame()
    files = "array_sort(map_entries(map_filter(filesystemMetadata, (name, file) -> not file.isDeleted)))"
    bodies = [name for name in frame.columns if name.endswith("Metadata") and name != "filesystemMetadata"]
    found = {row[0] for row in frame.selectExpr(f"to_json(struct(key, type, {files}, {', '.join(bodies)}))").collect()}
    expect(found, "Hudi reads no record from the metadata table")
    return {re.sub(r'"member8":{"value":([^}]+)}', decimal_as_bytes, record) for record in found}


def decimal_as_bytes(bound: re.Match[str]) -> str:
    """Hudi gives a decimal bound as such from a base file, and as its bytes from a log."""
    unscaled = int(Decimal(bound[1]).scaleb(15))
    encoded = base64.b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, "big")).decode()
    return f'"member5":{{"value":"{encoded}"}}'


def archived_count(ledger: Ledger) -> int:
    return int(metadata_table(ledger).meta_client().getArchivedTimeline().filterCompletedInstants().countInstants())


def metadata_table(ledger: Ledger) -> HudiTable:
    return HudiTable(ledger.stage.hudi, metadata_folder(ledger), {})


def metadata_folder(ledger: Ledger) -> Path:
    return ledger.path / disk.METADATA_TABLE
