"""Tables on which Hudi has run its own services."""

from conformance.cases.builder import COW, MOR, NO_METADATA_TABLE, TableBuilder, recipe
from conformance.cases.export import unpack
from conformance.cases.ordering import event_time
from conformance.cases.sample_rows import TRIPS, ids, trips
from conformance.hudi.table import Options
from conformance.product import FIXTURES
from conformance.releases import ALL

CLUSTER_EAST = {
    "hoodie.clustering.inline": "true",
    "hoodie.clustering.inline.max.commits": "1",
    "hoodie.clustering.plan.strategy.sort.columns": "city",
    "hoodie.clustering.plan.strategy.partition.selected": "east",
}


def low_retention(table: TableBuilder) -> Options:
    return {
        "hoodie.clean.automatic": "true",
        "hoodie.archive.automatic": "true",
        "hoodie.commits.archival.batch": "1",
        "hoodie.cleaner.commits.retained" if table.version == 6 else "hoodie.clean.commits.retained": "2",
        "hoodie.keep.min.commits": "4",
        "hoodie.keep.max.commits": "5",
        "hoodie.metadata.compact.max.delta.commits": "4",
    }


@recipe("0.15.0", "1.2.0", stored=False)
def cow_archived(table: TableBuilder) -> None:
    """The writer cleaned, archived and clustered inline with low retention. Live files belong to archived
    commits, and a completed clustering is still in the active timeline."""
    table.define(COW, TRIPS, options=low_retention(table))
    table.write("insert", "keys 0-39", trips(range(40), 1000, "insert"))
    for n in range(1, 9):
        clusters = n in (2, 7)
        note = f"update 0 and 2, add {30 + 10 * n}-{39 + 10 * n}" + ("; cluster east" if clusters else "")
        rows = trips([0, 2, *range(30 + 10 * n, 40 + 10 * n)], 1000 + 100 * n, f"upsert {n}")
        table.write("upsert", note, rows, CLUSTER_EAST if clusters else None)


@recipe(*ALL)
def mor_replaced(table: TableBuilder) -> None:
    """Clustering replaced the file groups of east and an overwrite those of west; the replaced files are still
    there. The new groups have logs."""
    table.define(MOR, TRIPS, options=event_time(table))
    table.write("insert", "keys 0-39", trips(range(40), 1000, "insert"))
    changes = trips(ids((0, 10), (40, 50)), 2000, "upsert")
    table.write("upsert", "update 0-9, add 40-49, then cluster east", changes, CLUSTER_EAST)
    table.write("insert_overwrite", "west becomes the odd keys 21-59", trips(range(21, 60, 2), 1500, "overwrite"))
    table.write("upsert", "update 20-29", trips(range(20, 30), 3000, "after"))


@recipe(*ALL)
def mor_archived(table: TableBuilder) -> None:
    """The writer compacted, cleaned and archived. The base file of west belongs to an archived
    instant; east has logs on top of Hudi's own compaction."""
    compact_inline = {
        "hoodie.compact.inline": "true",
        "hoodie.compact.inline.max.delta.commits": "1",
    }
    table.define(MOR, TRIPS, options=low_retention(table) | event_time(table) | NO_METADATA_TABLE)
    table.write("insert", "keys 0-39", trips(range(40), 1000, "insert"))
    for n in range(1, 9):
        rows = trips([2 * n, 2 * n + 2], 1000 + 100 * n, f"upsert {n}")
        compacts = n in (2, 5)
        note = f"update {2 * n} and {2 * n + 2}" + ("; compact" if compacts else "")
        table.write("upsert", note, rows, compact_inline if compacts else None)
    table.write("upsert", "update 0-5", trips(range(6), 3000, "last"))


@recipe(*ALL)
def mor_change_capture(table: TableBuilder) -> None:
    """Change data capture is on. Hudi compacted once, and the new slice has updates and deletes in its logs."""
    options = {"hoodie.table.cdc.enabled": "true"} | NO_METADATA_TABLE | event_time(table)
    table.define(MOR, TRIPS, partition=None, options=options)
    table.write("insert", "keys 0-29", trips(range(30), 1000, "insert"))
    table.write("upsert", "update 0-9", trips(range(10), 2000, "upsert"))
    table.compact()
    table.write("upsert", "update 5-14", trips(range(5, 15), 3000, "after"))
    table.write("delete", "delete 12-17", trips(range(12, 18), 4000, "delete"))


@recipe(*ALL)
def mor_restored(table: TableBuilder) -> None:
    """A restore to a savepoint took back a compaction and two writes. One write followed."""
    table.define(MOR, TRIPS, partition=None, options=NO_METADATA_TABLE | event_time(table))
    table.write("insert", "keys 0-29", trips(range(30), 1000, "insert"))
    table.write("upsert", "update 0-9", trips(range(10), 2000, "kept"))
    savepoint = table.table.instants()[-1]["time"]
    with table.table.write_client({}) as client:
        client.savepoint(savepoint, "conformance", "before the writes that are taken back")
    table.write("upsert", "update 5-14", trips(range(5, 15), 3000, "taken back"))
    table.compact()
    table.write("upsert", "update 10-19, add 30-34", trips(ids((10, 20), (30, 35)), 4000, "taken back"))
    table.steps.append({"operation": "restore", "note": "to the savepoint of the second write"})
    with table.table.write_client({}) as client:
        client.restoreToSavepoint(savepoint)
    table.write("upsert", "update 8-11", trips(range(8, 12), 2500, "after"))


@recipe("1.2.0")
def mor_upgraded(table: TableBuilder) -> None:
    """A write of 1.2.0 upgraded v6_mor_partial_update, so that its slices have logs of both table versions."""
    unpack(FIXTURES / "v6_mor_partial_update" / "table.tar.gz", table.table.path.parent).rename(table.table.path)
    table.define(MOR, TRIPS, options={"hoodie.table.name": "v6_mor_partial_update"})
    table.write("upsert", "5-24 set only city", trips(range(5, 25), 5000, None, fare=None, riders=None))
