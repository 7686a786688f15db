"""Tables with a bucket index, or with indexes in the metadata table."""

from conformance.cases.basics import allow_null_dates
from conformance.cases.builder import MOR, TableBuilder, recipe
from conformance.cases.ordering import event_time
from conformance.cases.sample_rows import ORDERS, TRIPS, ids, orders, trips
from conformance.releases import ALL

IN_PROCESS_LOCK = {"hoodie.write.lock.provider": "org.apache.hudi.client.transaction.lock.InProcessLockProvider"}


@recipe(*ALL)
def mor_bucket(table: TableBuilder) -> None:
    """Simple bucket index with three buckets per partition. On table versions 8 and 9 it uses non-blocking
    concurrency control (one writer), so file groups have logs and no base file."""
    options = {
        "hoodie.index.type": "BUCKET",
        "hoodie.index.bucket.engine": "SIMPLE",
        "hoodie.bucket.index.num.buckets": "3",
        "hoodie.bucket.index.hash.field": "id",
        **event_time(table),
    }
    if table.version > 6:
        options |= {
            "hoodie.table.type": MOR,
            "hoodie.write.concurrency.mode": "NON_BLOCKING_CONCURRENCY_CONTROL",
            "hoodie.clean.failed.writes.policy": "LAZY",
            **IN_PROCESS_LOCK,
        }
    table.define(MOR, TRIPS, options=options)
    table.write("upsert", "keys 0-89", trips(range(90), 1000, "insert"))
    changes = trips(ids((0, 30), (90, 110)), 2000, "upsert") + trips(range(30, 40), 500, "late")
    table.write("upsert", "update 0-29, add 90-109, late update 30-39", changes)
    deletes = trips(ids((20, 25), (80, 95), (999, 1000)), 3000, "delete")
    table.write("delete", "delete 20-24, 80-94 and the absent key 999", deletes)


@recipe(*ALL)
def mor_metadata_indexes(table: TableBuilder) -> None:
    """The metadata table has bloom filters and column stats over the rich schema. It has been compacted, so it
    has HFile base files, and it has logs on top of them."""
    options = {
        "hoodie.index.type": "BLOOM",
        "hoodie.bloom.index.use.metadata": "true",
        "hoodie.metadata.index.bloom.filter.enable": "true",
        "hoodie.metadata.index.bloom.filter.file.group.count": "2",
        "hoodie.metadata.index.column.stats.enable": "true",
    }
    if table.version == 6:
        # 0.15.0 cannot store the bounds of a decimal with more than 15 digits before the point.
        columns = "id,ts,note,quantity,big,active,ratio,score,price,total,day,seen_at,blob,title,region"
        options["hoodie.metadata.index.column.stats.column.list"] = f"_hoodie_record_key,{columns}"
    table.define(MOR, ORDERS, options=options | event_time(table) | allow_null_dates(table))
    table.write("insert", "keys 0-59", orders(range(60), 1000, "insert"))
    table.write("upsert", "update 0-19", orders(range(20), 2000, "update"))
    compact_first = {"hoodie.metadata.compact.max.delta.commits": "1"}
    table.write("upsert", "update 10-29, add 60-61", orders(ids((10, 30), (60, 62)), 3000, "update 2"), compact_first)
    table.write("delete", "delete 25-34", orders(range(25, 35), 4000, "delete"))
    if not any((table.table.path / ".hoodie/metadata/bloom_filters").glob("*.hfile")):
        raise RuntimeError("the metadata table was not compacted")


@recipe("1.2.0")
def mor_record_index(table: TableBuilder) -> None:
    """The metadata table carries a global record index, column stats, partition stats, and a secondary index
    on city that was built after the last write."""
    start_record_index(table, column_stats="true")
    change_indexed_rows(table)
    # Last, because with both a secondary index and column stats an upsert fails with a NullPointerException.
    index_city(table)


@recipe("1.2.0")
def mor_secondary_index(table: TableBuilder) -> None:
    """A global record index and a secondary index on city, both kept up through updates and deletes.
    Column stats are off."""
    start_record_index(table, column_stats="false")
    index_city(table)
    change_indexed_rows(table)


def start_record_index(table: TableBuilder, column_stats: str) -> None:
    options = {
        "hoodie.index.type": "GLOBAL_RECORD_LEVEL_INDEX",
        "hoodie.metadata.global.record.level.index.enable": "true",
        "hoodie.metadata.global.record.level.index.min.filegroup.count": "2",
        "hoodie.metadata.index.column.stats.enable": column_stats,
    }
    table.define(MOR, TRIPS, options=options | IN_PROCESS_LOCK)
    table.write("insert", "keys 0-79", trips(range(80), 1000, "insert"))


def index_city(table: TableBuilder) -> None:
    table.register_in_catalog()
    table.sql("build the secondary index", f"create index idx_city on {table.name} (city)")


def change_indexed_rows(table: TableBuilder) -> None:
    table.write("upsert", "update 0-29 (city changes), add 80-99", trips(ids((0, 30), (80, 100)), 2000, "upsert"))
    table.write("delete", "delete 25-34 and 95-99", trips(ids((25, 35), (95, 100)), 3000, "delete"))
