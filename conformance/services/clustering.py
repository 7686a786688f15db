"""Clustering: ours and the writer's plans, and the indexes that have to follow the rows."""

from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.hudi.table import Options
from conformance.releases import WITH_1_1
from conformance.rows import COMMIT_TIME, KEY
from conformance.services.ledger import REGIONS, Ledger
from conformance.services.story import Stage, story

SKIPPING_INDEXES = {
    "hoodie.bloom.index.use.metadata": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
    "hoodie.metadata.index.bloom.filter.file.group.count": "1",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.column.stats.file.group.count": "1",
}


@story()
def clustering_cow(stage: Stage) -> None:
    cluster_and_write_on(stage, COW)


@story(*WITH_1_1)
def clustering_mor(stage: Stage) -> None:
    cluster_and_write_on(stage, MOR)


def cluster_and_write_on(stage: Stage, kind: str) -> None:
    ledger = Ledger(stage, kind, SKIPPING_INDEXES)
    with stage.step("Hudi writes small files"):
        ledger.write("insert", range(40))
        ledger.write("upsert", range(30, 70))
        stamps = commit_times(ledger)
    with stage.step("We cluster by Z-order"):
        receipt = cluster(ledger, "--sort-by", "amount,ts", "--layout", "zorder")
        expect(receipt["rows"] == len(ledger.rows), f"the receipt counts {receipt['rows']} rows")
    with stage.step("Hudi reads the same rows from our files, and skips data"):
        ledger.expect_replay()
        expect(commit_times(ledger) == stamps, "the rows' commit times have changed")
        ledger.expect_lookup("ts", [1])
    with stage.step("Hudi upserts through its bloom index, and plans a clustering"):
        ledger.write("upsert", range(0, 80, 3))
        planned = hudi_plans_clustering(ledger)
    with stage.step("We run the writer's plan"):
        receipt = cluster(ledger, "--pending-only")
        described = (receipt["instant"], receipt["plannedBy"], receipt["sortBy"])
        expect(described == (planned, "writer", ["amount"]), f"the receipt is of {described}")
        ledger.expect_replay()
    with stage.step("Hudi writes, and compacts the metadata table"):
        ledger.write("upsert", range(0, 80, 7), {"hoodie.metadata.compact.max.delta.commits": "1"})
        expect(disk.completed(ledger.path / disk.METADATA_TABLE, "commit"), "the metadata table was not compacted")
        ledger.expect_lookup("ts", [2, 4])


@story()
def clustering_record_index_mor(stage: Stage) -> None:
    cluster_under_indexes(stage, MOR)


@story()
def clustering_record_index_cow(stage: Stage) -> None:
    cluster_under_indexes(stage, COW)


@story("1.2.0")
def clustering_partitioned_record_index(stage: Stage) -> None:
    options = {
        "hoodie.index.type": "RECORD_LEVEL_INDEX",
        "hoodie.metadata.record.level.index.enable": "true",
        "hoodie.metadata.record.level.index.min.filegroup.count": "2",
        "hoodie.metadata.index.column.stats.enable": "false",
    }
    cluster_under_indexes(stage, MOR, options)


def cluster_under_indexes(stage: Stage, kind: str, partitioned: Options | None = None) -> None:
    has_secondary = stage.hudi.table_version > 6 and partitioned is None
    ledger = Ledger(stage, kind, partitioned or record_index_options(stage))
    with stage.step("Hudi writes small files"):
        ledger.write("insert", range(40))
        if has_secondary:
            ledger.index_notes()
        ledger.write("upsert", range(30, 70))
        indexes = disk.metadata_partitions(ledger.path)
        expect("record_index" in indexes and ("secondary_index_by_note" in indexes) == has_secondary, f"{indexes}")
    with stage.step("We cluster"):
        cluster(ledger, "--sort-by", "amount")
    # An index that still named the replaced file groups would make these find nothing.
    with stage.step("Hudi looks rows up through its indexes"):
        ledger.expect_lookup("id", ["k0003", "k0034", "k0069"])
        ledger.expect_lookup("note", ["write 1"])
    with stage.step("Hudi upserts through the record index, into our file groups"):
        groups = {found["fileId"] for found in ledger.table.file_slices()}
        ledger.write("upsert", range(0, 70, 3))
        expect({found["fileId"] for found in ledger.table.file_slices()} == groups, "an update opened a file group")
        ledger.expect_replay()
        ledger.expect_lookup("note", ["write 2"])
        ledger.expect_lookup("note", ["write 3"])


def record_index_options(stage: Stage) -> Options:
    """Column stats are off, so that only the record and secondary indexes can skip files."""
    renamed = stage.hudi.table_version >= 9
    index = "hoodie.metadata.global.record.level.index" if renamed else "hoodie.metadata.record.index"
    return {
        "hoodie.index.type": "GLOBAL_RECORD_LEVEL_INDEX" if renamed else "RECORD_INDEX",
        f"{index}.enable": "true",
        f"{index}.min.filegroup.count": "2",
        "hoodie.metadata.index.column.stats.enable": "false",
    }


@story()
def clustering_no_meta_fields(stage: Stage) -> None:
    ledger = Ledger(stage, COW, {"hoodie.populate.meta.fields": "false", "hoodie.index.type": "SIMPLE"})
    with stage.step("Hudi writes small files"):
        ledger.write("insert", range(20))
        ledger.write("insert", range(20, 40))
    with stage.step("We cluster, and Hudi upserts"):
        cluster(ledger)
        ledger.write("upsert", range(0, 40, 3))
        ledger.expect_replay()


def cluster(ledger: Ledger, *flags: str) -> Any:
    """Hudi must then see one file of ours in each partition, and nothing pending."""
    before = disk.format_of(ledger.path)
    (receipt,) = ledger.serve("cluster", *flags)["receipts"]
    ours: list[tuple[str, str, list[str]]] = sorted(
        (group["partition"], name, []) for group in receipt["groups"] for name in group["baseFiles"]
    )
    seen = [(found["partition"], found["baseFile"], found["logFiles"]) for found in ledger.table.file_slices()]
    expect(seen == ours and len(seen) == len(REGIONS), f"Hudi sees the slices {seen}")
    expect(all(instant["state"] == "COMPLETED" for instant in ledger.table.instants()), "an instant is pending")
    expect(disk.format_of(ledger.path) == before, "the table's version or indexes have changed")
    return receipt


def commit_times(ledger: Ledger) -> dict[str, str]:
    rows = to_rows(ledger.table.frame().select(KEY, COMMIT_TIME))
    return {row[KEY]: row[COMMIT_TIME] for row in rows}


def hudi_plans_clustering(ledger: Ledger) -> str:
    options = {"hoodie.clustering.plan.strategy.sort.columns": "amount"}
    with ledger.table.write_client(options) as client:
        planned = client.scheduleClustering(ledger.stage.hudi.classes.common.util.Option.empty())
    expect(planned.isPresent(), "Hudi planned no clustering")
    return str(planned.get())
