"""Stories of cleaning and savepoints. Hudi's own cleaner says which files should go."""

import json
import shutil
from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.cases.export import unpack
from conformance.checks import cleaner, disk
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.product import FIXTURES
from conformance.releases import WITH_1_1
from conformance.services.ledger import SERVICES_OFF, Ledger
from conformance.services.story import Stage, story

INDEXED = {
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
    "hoodie.metadata.index.bloom.filter.file.group.count": "1",
    "hoodie.bloom.index.use.metadata": "true",
}
EAST, WEST = [0, 2, 4], [1, 3, 5]
LAST_COMMIT = ("--keep-commits", "1")
LAST_VERSION = ("--keep-versions", "1")


@story()
def cleaning_cow(stage: Stage) -> None:
    clean_beside_hudi(stage, Ledger(stage, COW, {**indexes_for(stage), "hoodie.table.cdc.enabled": "true"}))


@story(*WITH_1_1)
def cleaning_mor(stage: Stage) -> None:
    clean_beside_hudi(stage, Ledger(stage, MOR, indexes_for(stage)))


def clean_beside_hudi(stage: Stage, ledger: Ledger) -> None:
    table = ledger.table
    with stage.step("Hudi writes, and drops a partition"):
        ledger.write("insert", range(8))
        rewrite(ledger, EAST + WEST)
        drop_west(ledger)
        rewrite(ledger, EAST)

    with stage.step("by versions, we choose the files that Hudi's cleaner chooses"):
        hudis, _ = cleaner.hudi_would_clean(table, *LAST_VERSION)
        cleaner.expect_same_files(we_would_clean(ledger, *LAST_VERSION), hudis)

    with stage.step("by commits, we delete in batches the files that Hudi's cleaner chooses"):
        hudis, boundary = cleaner.hudi_would_clean(table, *LAST_COMMIT)
        deleted, receipts = we_clean(ledger, *LAST_COMMIT, "--batch-files", "3")
        cleaner.expect_same_files(deleted, hudis)
        expect(len(receipts) > 1, f"{len(deleted)} files went in one batch")
        expect(receipts[-1]["oldestReadable"] == boundary, f"Hudi keeps {boundary}, unlike {receipts[-1]}")
        expect(not (ledger.path / "west").exists(), "the dropped partition's folder is still there")
        ledger.expect_replay()
        cleaner.expect_indexes_match_storage(table)

    with stage.step("Hudi writes on top, into the dropped partition too"):
        rows_at_boundary = dict(ledger.rows)
        rewrite(ledger, EAST + WEST)
        ledger.expect_rows(table.rows({"as.of.instant": boundary}), f"time travel to {boundary}", rows_at_boundary)

    with stage.step("we run the plan that Hudi's incremental cleaner makes from our boundary"):
        ours = we_would_clean(ledger, *LAST_COMMIT)
        instant = cleaner.hudi_plans_clean(table, *LAST_COMMIT)
        deleted, (receipt,) = we_clean(ledger, "--pending-only")
        cleaner.expect_same_files(ours, deleted)
        expect((receipt["instant"], receipt["plannedBy"]) == (instant, "writer"), f"{instant} was not run: {receipt}")

    with stage.step("Hudi runs a plan of ours"):
        ours = leave_our_plan_pending(ledger, *LAST_VERSION)
        cleaner.expect_same_files(ours, cleaner.hudi_cleans(table, "--keep-commits", "10"))

    with stage.step("Hudi compacts the metadata table, and archives our cleans and the drop"):
        ledger.write("upsert", [2])
        ledger.write("upsert", [0, 1], {"hoodie.metadata.compact.max.delta.commits": "1"})
        hudi_archives(table)
        expect(receipts[0]["instant"] not in disk.completed(ledger.path, "clean"), "our first clean is not archived")
        expect(not disk.completed(ledger.path, "replacecommit"), "the drop is not archived")
        ledger.expect_replay()
        ledger.expect_lookup("ts", [ledger.writes])
        cleaner.expect_indexes_match_storage(table, deleted_by_hudi=ours)


@story()
def cleaning_by_hours(stage: Stage) -> None:
    """A stored table has writes that are older than an hour."""
    fixture = FIXTURES / f"v{stage.hudi.table_version}_mor_replaced"
    options = json.loads((fixture / "case.json").read_text(encoding="utf-8"))["writerOptions"]
    table = HudiTable(stage.hudi, unpack(fixture / "table.tar.gz", stage.folder), options)
    with stage.step("Hudi writes to an old table"):
        frame = table.frame().limit(1)
        data = frame.drop(*(name for name in frame.columns if name.startswith("_hoodie")))
        table.write("upsert", stage.hudi.spark.createDataFrame(data.collect(), table.writer_schema()), SERVICES_OFF)
        rows = sorted(table.rows(), key=str)

    with stage.step("by hours, we delete the files that Hudi's cleaner chooses"):
        hudis, _ = cleaner.hudi_would_clean(table, "--keep-hours", "1")
        before = cleaner.data_files(table.path)
        stage.laketender.succeed(["clean", str(table.path), "--keep-hours", "1", "--lock", "none", "--timezone", "UTC"])
        cleaner.expect_same_files(before - cleaner.data_files(table.path), hudis)
        expect(sorted(table.rows({"hoodie.metadata.enable": "true"}), key=str) == rows, "the rows have changed")


@story()
def savepoint_cow(stage: Stage) -> None:
    keep_and_restore(stage, Ledger(stage, COW))


@story()
def savepoint_mor(stage: Stage) -> None:
    keep_and_restore(stage, Ledger(stage, MOR))


def keep_and_restore(stage: Stage, ledger: Ledger) -> None:
    table = ledger.table
    with stage.step("we and Hudi each make a savepoint, between Hudi's writes"):
        ledger.write("insert", range(8))
        ledger.write("upsert", EAST + WEST)
        ours, saved_rows = ledger.serve("savepoint create")["receipts"][0]["instant"], dict(ledger.rows)
        compact(ledger)
        ledger.write("upsert", EAST)
        hudis = max(instant["time"] for instant in table.instants())
        with table.write_client({}) as client:
            client.savepoint(hudis, "hudi", "the writer's")
        compact(ledger)
        rewrite(ledger, EAST + WEST)
        rewrite(ledger, WEST)
        listed = json.loads(stage.laketender.succeed(["savepoint", "list", str(ledger.path), "--json"]))["savepoints"]
        found = [(each["instant"], each["createdBy"]) for each in listed]
        expect(found == [(ours, "laketender"), (hudis, "hudi")], f"we list {found}")

    with stage.step("we spare both savepoints, as Hudi's cleaner does"):
        chosen, _ = cleaner.hudi_would_clean(table, *LAST_VERSION)
        cleaner.expect_same_files(we_clean(ledger, *LAST_VERSION)[0], chosen)

    with stage.step("we delete Hudi's savepoint, and then its files"):
        ledger.serve("savepoint delete", hudis)
        expect(we_clean(ledger, *LAST_VERSION)[0], "the savepoint had kept no file")

    with stage.step("Hudi restores to our savepoint"):
        with table.write_client({}) as client:
            client.restoreToSavepoint(ours)
        ledger.rows = saved_rows
        ledger.expect_replay()

    with stage.step("Hudi deletes our savepoint and writes on, and we clean"):
        with table.write_client({}) as client:
            client.deleteSavepoint(ours)
        rewrite(ledger, range(4, 12))
        expect(we_clean(ledger, *LAST_VERSION)[0], "nothing was cleaned")
        ledger.expect_replay()


def indexes_for(stage: Stage) -> Options:
    """Read as a Spark table, the metadata table of 1.0.2 fails where it merges two of Hudi's own decimal ranges."""
    without_decimals = {"hoodie.metadata.index.column.stats.column.list": "id,ts"}
    return {**INDEXED, **without_decimals} if stage.hudi.table_version == 8 else INDEXED


def rewrite(ledger: Ledger, numbers: range | list[int]) -> None:
    """Gives the file groups of these rows a new slice."""
    ledger.write("upsert", numbers)
    compact(ledger)


def compact(ledger: Ledger) -> None:
    if ledger.table.options[WRITE + "table.type"] == MOR:
        ledger.serve("compact")


def drop_west(ledger: Ledger) -> None:
    options = {**SERVICES_OFF, WRITE + "partitions.to.delete": "west"}
    ledger.table.write("delete_partition", ledger.builder.frame([]), options)
    ledger.rows = {key: row for key, row in ledger.rows.items() if row["region"] != "west"}


def we_would_clean(ledger: Ledger, *flags: str) -> set[str]:
    return {path for plan in ledger.serve("clean", *flags, "--dry-run")["plans"] for path in plan["paths"]}


def we_clean(ledger: Ledger, *flags: str) -> tuple[set[str], list[Any]]:
    """Gives the files that went, and the receipts."""
    before = cleaner.data_files(ledger.path)
    receipts = ledger.serve("clean", *flags)["receipts"]
    return before - cleaner.data_files(ledger.path), receipts


def leave_our_plan_pending(ledger: Ledger, *flags: str) -> set[str]:
    """Leaves the table as if we had died just after planning. Gives the files that we would have deleted."""
    earlier = shutil.copytree(ledger.path, ledger.stage.folder / "earlier")
    deleted, (receipt,) = we_clean(ledger, *flags)
    shutil.copy(
        disk.timeline_folder(ledger.path) / f"{receipt['instant']}.clean.requested", disk.timeline_folder(earlier)
    )
    shutil.rmtree(ledger.path)
    earlier.rename(ledger.path)
    return deleted


def hudi_archives(table: HudiTable, options: Options | None = None) -> None:
    limits = {"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
    with table.write_client({**limits, **cleaner.policy_options(*LAST_COMMIT), **(options or {})}) as client:
        client.archive()
