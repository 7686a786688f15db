"""The everyday states of a table: a backlog of logs, a pending plan, small files, merge modes."""

from conformance.cases.builder import COW, MODEL, MOR, NO_METADATA_TABLE, TableBuilder, recipe
from conformance.cases.ordering import event_time
from conformance.cases.sample_rows import ORDERS, TRIPS, ids, orders, trips
from conformance.hudi.table import WRITE, Options
from conformance.releases import ALL


def allow_reinsert(table: TableBuilder, schema: str) -> str:
    """1.0.2 cannot read a re-insert after the delete operation unless the ordering field is an int."""
    return schema.replace("ts long", "ts int") if table.version == 8 else schema


def allow_null_dates(table: TableBuilder) -> Options:
    """1.0.2 cannot collect column stats for a null date in a log block, so `day` is left out of them."""
    columns = "id,ts,quantity,big,score,price,total,huge,seen_at,title,region"
    return {"hoodie.metadata.index.column.stats.column.list": columns} if table.version == 8 else {}


def write_small_backlog(table: TableBuilder) -> None:
    """For recipes whose point is in their options."""
    table.write("insert", "keys 0-39", trips(range(40), 1000, "insert"))
    changes = trips(ids((0, 15), (40, 46)), 2000, "upsert") + trips(range(15, 20), 500, "late")
    table.write("upsert", "update 0-14, add 40-45, late update 15-19", changes)
    table.write("delete", "delete 10-12 and 30-34", trips(ids((10, 13), (30, 35)), 3000, "delete"))


@recipe(*ALL)
def mor_backlog(table: TableBuilder) -> None:
    """Partitioned table with a rich schema and event-time ordering, never compacted. Its logs hold updates,
    late updates, ties, deletes, and re-inserts after a delete."""
    table.define(MOR, allow_reinsert(table, ORDERS), options=event_time(table) | allow_null_dates(table))
    table.write("insert", "keys 0-119, ts 1000", orders(range(120), 1000, "insert"))
    table.write(
        "upsert",
        "update 0-39 and add 120-149, ts 2000",
        orders(range(40), 2000, "update") + orders(range(120, 150), 2000, "second insert"),
    )
    table.write(
        "upsert",
        "0-9 ts 1500 (older than the log), 40-49 ts 500 (older than the base), 10-14 and 50-54 tie",
        orders(range(10), 1500, "older than log")
        + orders(range(40, 50), 500, "older than base")
        + orders(range(10, 15), 2000, "tie with log")
        + orders(range(50, 55), 1000, "tie with base"),
    )
    table.write(
        "delete",
        "30-39, 60-79 and 120-124 with ts 3000; 80-84 with ts 500",
        orders(ids((30, 40), (60, 80), (120, 125)), 3000, "delete") + orders(range(80, 85), 500, "late delete"),
    )
    table.write(
        "upsert",
        "re-insert 30-32 and 60-64 ts 4000, 65-69 ts 2500 (below the delete), 70-74 ts 700 (below the base)",
        orders(ids((30, 33), (60, 65)), 4000, "re-insert")
        + orders(range(65, 70), 2500, "re-insert below delete")
        + orders(range(70, 75), 700, "re-insert below base"),
    )


@recipe(*ALL)
def mor_pending(table: TableBuilder) -> None:
    """The writer scheduled a compaction and nobody ran it. One more deltacommit follows the plan."""
    table.define(MOR, allow_reinsert(table, TRIPS))
    table.write("insert", "keys 0-79", trips(range(80), 1000, "insert"))
    table.write("delete", "delete 70-79", trips(range(70, 80), 2000, "delete"))
    schedule = {"hoodie.compact.schedule.inline": "true", "hoodie.compact.inline.max.delta.commits": "3"}
    table.write("upsert", "update 0-29, then schedule a compaction", trips(range(30), 2000, "before plan"), schedule)
    later = trips(ids((20, 40), (70, 72), (80, 90)), 3000, "after plan")
    table.write("upsert", "update 20-39, re-insert 70-71, add 80-89", later)


@recipe(*ALL)
def cow_small_files(table: TableBuilder) -> None:
    """Three bulk inserts leave many small files in two partitions, and three upserts leave old file versions.
    The first upsert is savepointed."""
    table.define(COW, TRIPS)
    for start in (0, 60, 120):
        rows = trips(range(start, start + 60), 1000, "bulk")
        table.write("bulk_insert", f"keys {start}-{start + 59} from 3 tasks", rows, tasks=3)
    table.write("upsert", "update 0-3 and 60-61", trips(ids((0, 4), (60, 62)), 2000, "update 1"))
    last = table.table.instants()[-1]["time"]
    table.sql("savepoint that upsert", f"call create_savepoint(path => '{{path}}', commit_time => '{last}')")
    table.write("upsert", "update 0-3 and 120-121", trips(ids((0, 4), (120, 122)), 3000, "update 2"))
    table.write("upsert", "update 0-1 and 60-61", trips(ids((0, 2), (60, 62)), 4000, "update 3"))


@recipe("0.15.0")
def mor_no_mdt(table: TableBuilder) -> None:
    """Non-partitioned table without a metadata table; updates and deletes are in logs."""
    table.define(MOR, TRIPS, partition=None, options=NO_METADATA_TABLE)
    table.write("insert", "keys 0-59", trips(range(60), 1000, "insert"))
    table.write("upsert", "update 0-19, add 60-79", trips(ids((0, 20), (60, 80)), 2000, "upsert"))
    table.write("delete", "delete 15-24 and 75-79", trips(ids((15, 25), (75, 80)), 3000, "delete"))


@recipe("0.15.0")
def mor_partial_update(table: TableBuilder) -> None:
    """PartialUpdateAvroPayload: null fields in an update keep the older value. Includes late updates, and a
    sequence whose result depends on merging logs with each other before the base row."""
    payload = {WRITE + "payload.class": MODEL + "PartialUpdateAvroPayload", "hoodie.payload.ordering.field": "ts"}
    table.define(MOR, TRIPS, options=payload)
    table.write("insert", "keys 0-59, ts 1000", trips(range(60), 1000, "insert"))
    table.write(
        "upsert",
        "0-19 set only fare, ts 2000; 30-49 late with fare -1 and riders 9, ts 999",
        trips(range(20), 2000, None, city=None, riders=None) + trips(range(30, 50), 999, "late", fare=-1.0, riders=9),
    )
    table.write(
        "upsert",
        "10-29 set only city, ts 3000; 40-49 set only note, ts 1001",
        trips(range(10, 30), 3000, None, fare=None, riders=None)
        + trips(range(40, 50), 1001, "after late", city=None, fare=None, riders=None),
    )
    table.write("delete", "delete 55-59", trips(range(55, 60), 4000, "delete"))


@recipe("1.0.2")
def mor_commit_time(table: TableBuilder) -> None:
    """Commit-time ordering: the latest write wins even when its ts is lower."""
    table.define(MOR, TRIPS, options={"hoodie.write.record.merge.mode": "COMMIT_TIME_ORDERING"})
    table.write("insert", "keys 0-59, ts 1000", trips(range(60), 1000, "insert"))
    table.write("upsert", "update 0-19, ts 2000", trips(range(20), 2000, "update"))
    table.write("delete", "delete 45-59, ts 100", trips(range(45, 60), 100, "delete"))
    table.write("upsert", "update 10-29 and re-insert 45-49, ts 50", trips(ids((10, 30), (45, 50)), 50, "lower ts"))


@recipe("0.15.0")
def cow_cdc(table: TableBuilder) -> None:
    """Change data capture with before and after images; .cdc files sit beside the base files."""
    capture = {"hoodie.table.cdc.enabled": "true", "hoodie.table.cdc.supplemental.logging.mode": "DATA_BEFORE_AFTER"}
    table.define(COW, TRIPS, options=capture)
    table.write("insert", "keys 0-59", trips(range(60), 1000, "insert"))
    table.write("upsert", "update 0-19, add 60-69", trips(ids((0, 20), (60, 70)), 2000, "upsert"))
    table.write("delete", "delete 15-24", trips(range(15, 25), 3000, "delete"))
    table.write("upsert", "update 0-4", trips(range(5), 4000, "upsert 2"))
