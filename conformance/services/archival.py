"""Archival: Hudi reads what we archive and archives on top, and we read what it archives."""

import json
from typing import Any

from conformance.cases.builder import COW, MOR, NO_METADATA_TABLE
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.table import HudiTable
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

WRITES = ("commit", "deltacommit", "replacecommit")
HUDI_ARCHIVES = {
    "hoodie.table.services.enabled": "true",
    "hoodie.archive.automatic": "true",
    "hoodie.keep.min.commits": "2",
    "hoodie.keep.max.commits": "3",
    "hoodie.cleaner.policy": "KEEP_LATEST_FILE_VERSIONS",
    "hoodie.metadata.compact.max.delta.commits": "1",
    "hoodie.timeline.compaction.batch.size": "2",
}


@story(sample=("1.2.0",))
def archival_cow(stage: Stage) -> None:
    archive_and_go_on(stage, COW)


@story()
def archival_mor(stage: Stage) -> None:
    archive_and_go_on(stage, MOR)


def archive_and_go_on(stage: Stage, kind: str) -> None:
    ledger = Ledger(stage, kind, {"hoodie.metadata.compact.max.delta.commits": "100"})
    with stage.step("Hudi writes, and we cluster, compact and clean"):
        ledger.write("insert", range(20))
        ledger.write("upsert", range(10, 30))
        ledger.serve("cluster", "--sort-by", "amount", "--quiet-minutes", "0")
        ledger.write("upsert", range(5, 15))
        # The logs of `west` stay, and their write gets archived.
        ledger.serve("compact", "--partition", "east")
        ledger.serve("clean", "--keep-versions", "1")
        ledger.write("delete", range(8, 12))
        ledger.serve("compact", "--partition", "east")
        ledger.write("upsert", range(25, 35))
    with stage.step("Nothing is archived before the metadata table is compacted"):
        outcome = archive(ledger, 2)
        expect(outcome["status"] == "nothing-to-do" and "never been compacted" in outcome["reason"], f"{outcome}")
    with stage.step("We archive"):
        before = ledger.table.instants()
        written = files_by_write(ledger.table, ledger.table.meta_client().getActiveTimeline())
        ledger.serve("metadata", "--force")
        archive(ledger, 2)
        gone = [instant for instant in before if instant not in ledger.table.instants()]
        actions = {instant["action"] for instant in gone}
        expect(actions >= {"commit", "replacecommit", "clean"}, f"we archived only {actions}")
    with stage.step("Hudi reads the archive and the rows"):
        expect_archived(ledger, gone)
        timeline = ledger.table.meta_client().getArchivedTimeline()
        timeline.loadCompletedInstantDetailsInMemory()
        found = files_by_write(ledger.table, timeline)
        expect(found and all(found[time] == written[time] for time in found), f"{found} is not among {written}")
        ledger.expect_replay()
    with stage.step("Hudi writes and archives on top"):
        if kind == MOR:
            ledger.table.compact()
        ledger.write("upsert", range(0, 30, 3))
        seen = gone + ledger.table.instants()
        ledger.write("upsert", range(0, 30, 4), HUDI_ARCHIVES)
        archived = [instant for instant in seen if instant not in ledger.table.instants()]
        expect(len(archived) > len(gone), "Hudi archived nothing")
        expect_archived(ledger, archived)
        ledger.expect_replay()


@story()
def archival_merging(stage: Stage) -> None:
    """Many small archivals make few files. On table versions 8 and 9, Hudi then merges ours with its own."""
    ledger = Ledger(stage, COW, NO_METADATA_TABLE)
    with stage.step("Hudi writes 14 times"):
        for number in range(14):
            ledger.write("bulk_insert", [2 * number])
        seen = ledger.table.instants()
    with stage.step("We archive 11 times"):
        for kept in range(13, 2, -1):
            archive(ledger, kept)
        files = archive_files(ledger)
        expect(len(files) == (1 if stage.hudi.table_version == 6 else 2), f"the archive is in {files}")
        expect_archived(ledger, seen[:11])
    with stage.step("Hudi writes and archives on top"):
        ledger.write("upsert", range(10), HUDI_ARCHIVES)
        expect_archived(ledger, seen[:13])
        layers = [name[-9] for name in archive_files(ledger)]
        expect(stage.hudi.table_version == 6 or layers == ["2"], f"Hudi left the layers {layers}")
        ledger.expect_replay()


def archive(ledger: Ledger, kept: int) -> Any:
    return ledger.serve("archive", "--keep-min", str(kept), "--keep-max", str(kept))


def expect_archived(ledger: Ledger, expected: list[dict[str, str]]) -> None:
    """Hudi and we both find just these instants in the archive."""
    table = ledger.table
    wanted = sorted((instant["time"], instant["action"]) for instant in expected)
    instants = table.meta_client().getArchivedTimeline().filterCompletedInstants().getInstants()
    by_hudi = sorted((table.time_of(instant), instant.getAction()) for instant in instants)
    expect(by_hudi == wanted, f"Hudi finds {by_hudi} in the archive, and not {wanted}")
    ours = json.loads(ledger.stage.laketender.succeed(["inspect", str(table.path), "--archived"]))["archived"]
    stateless = [{key: value for key, value in instant.items() if key != "state"} for instant in expected]
    expect(ours == stateless, f"we find {ours} in the archive, and not {stateless}")


def files_by_write(table: HudiTable, timeline: Any) -> dict[str, list[str]]:
    """What each completed write on one of Hudi's timelines wrote."""
    found = {}
    for instant in timeline.filterCompletedInstants().getInstants():
        if instant.getAction() in WRITES:
            found[table.time_of(instant)] = sorted(paths_of(table, timeline, instant))
    return found


def paths_of(table: HudiTable, timeline: Any, instant: Any) -> list[str]:
    if table.hudi.table_version == 6:
        stats = json.loads(bytes(timeline.getInstantDetails(instant).get()))["partitionToWriteStats"]
        return [stat["path"] for partition in stats.values() for stat in partition]
    metadata = table.hudi.classes.common.table.timeline.TimelineUtils.getCommitMetadata(instant, timeline)
    return [stat.getPath() for stat in metadata.getWriteStats()]


def archive_files(ledger: Ledger) -> list[str]:
    if ledger.stage.hudi.table_version == 6:
        return [file.name for file in (ledger.path / ".hoodie/archived").glob(".commits_*")]
    history = disk.timeline_folder(ledger.path) / "history"
    manifest = json.loads((history / f"manifest_{(history / '_version_').read_text()}").read_text())
    return [file["fileName"] for file in manifest["files"]]
