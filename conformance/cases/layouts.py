"""Tables whose point is how partitions, columns and base files are laid out."""

from collections.abc import Iterable
from functools import partial

from conformance.cases.basics import write_small_backlog
from conformance.cases.builder import COW, MOR, NO_METADATA_TABLE, TableBuilder, recipe, register
from conformance.cases.ordering import event_time
from conformance.cases.sample_rows import TRIPS, ids, trips
from conformance.hudi.table import WRITE
from conformance.releases import ALL
from conformance.rows import Row

NO_META_FIELDS = {"hoodie.populate.meta.fields": "false", **NO_METADATA_TABLE}


@recipe("0.15.0", "1.2.0")
def cow_no_meta_fields(table: TableBuilder) -> None:
    """hoodie.populate.meta.fields is off."""
    table.define(COW, TRIPS, options=NO_META_FIELDS)
    write_small_backlog(table)


@recipe("0.15.0", "1.2.0")
def mor_no_meta_fields(table: TableBuilder) -> None:
    """hoodie.populate.meta.fields is off, so records are matched by the key column."""
    table.define(MOR, TRIPS, options=NO_META_FIELDS | event_time(table))
    write_small_backlog(table)


@recipe("0.15.0", "1.2.0")
def mor_empty(table: TableBuilder) -> None:
    """Created with SQL and never written to."""
    table.define(MOR, TRIPS)
    properties = "type = 'mor', primaryKey = 'id', preCombineField = 'ts'"
    table.sql(
        "create the table",
        f"create table {table.name} ({TRIPS}) using hudi partitioned by (region) "
        f"tblproperties ({properties}) location '{{path}}'",
    )


@recipe("0.15.0", "1.2.0")
def mor_all_deleted(table: TableBuilder) -> None:
    """Every row of one partition is deleted in a log, so compaction writes an empty base file."""
    table.define(MOR, TRIPS, options=event_time(table))
    table.write("insert", "keys 0-19", trips(range(20), 1000, "insert"))
    table.write("delete", "all of east, and key 1", trips([1, *range(0, 20, 2)], 2000, "delete"))


@recipe("0.15.0", "1.2.0")
def mor_hive_partitions(table: TableBuilder) -> None:
    """Two levels of URL-encoded Hive-style partitions, whose values are null or hold accents and punctuation."""

    def rows(keys: Iterable[int], ts: int, note: str) -> list[Row]:
        places = [("são paulo", 1), ("50%25 a=b+c#'[x]*", 2), (None, 3)]
        return [
            row
            for i in keys
            for row in trips([i], ts, note, region=places[i % len(places)][0], zone=places[i % len(places)][1])
        ]

    schema = TRIPS.replace("region string not null", "region string, zone int not null")
    options = {WRITE + "hive_style_partitioning": "true", WRITE + "partitionpath.urlencode": "true"}
    table.define(MOR, schema, partition="region,zone", options=options | event_time(table))
    table.write("insert", "keys 0-29", rows(range(30), 1000, "insert"))
    table.write("upsert", "update 0-11", rows(range(12), 2000, "update"))
    table.write("delete", "delete 9-14", rows(range(9, 15), 3000, "delete"))


@recipe(*ALL)
def mor_dropped_partition_columns(table: TableBuilder) -> None:
    """The partition column is in the folder names only."""
    options = {WRITE + "drop.partition.columns": "true", WRITE + "hive_style_partitioning": "true"}
    table.define(MOR, TRIPS, options=options | NO_METADATA_TABLE | event_time(table))
    write_small_backlog(table)


def write_with_codec(codec: str, table: TableBuilder) -> None:
    options = {"hoodie.parquet.compression.codec": codec, "hoodie.logfile.data.block.format": "parquet"}
    table.define(MOR, TRIPS, partition=None, options=options | NO_METADATA_TABLE)
    write_small_backlog(table)


register(
    "mor_snappy", ("0.15.0",), "Base files and Parquet log blocks use Snappy.", partial(write_with_codec, "snappy")
)
register("mor_zstd", ("1.2.0",), "Base files and Parquet log blocks use Zstandard.", partial(write_with_codec, "zstd"))


@recipe(*ALL)
def mor_two_level_lists(table: TableBuilder) -> None:
    """Lists of one-field structs and lists of lists, which Parquet's two-level layout makes ambiguous."""

    def rows(keys: Iterable[int], ts: int) -> list[Row]:
        return [
            {
                "id": f"k{i:04d}",
                "ts": ts,
                "boxes": None if i % 5 == 4 else [{"size": None if k == 1 else ts + k} for k in range(i % 4)],
                "grid": [[ts + k for k in range(n)] for n in range(i % 3)],
                "words": [f"w{ts}"] * (i % 3),
            }
            for i in keys
        ]

    columns = "boxes array<struct<size: int>>, grid array<array<int>>, words array<string>"
    table.define(MOR, f"id string not null, ts long not null, {columns}", partition=None, options=NO_METADATA_TABLE)
    table.write("insert", "keys 0-29", rows(range(30), 1000))
    table.write("upsert", "update 0-9, add 30-34", rows(ids((0, 10), (30, 35)), 2000))


@recipe("0.15.0", "1.2.0")
def cow_orc(table: TableBuilder) -> None:
    """The base files are ORC."""
    table.define(COW, TRIPS, partition=None, options={"hoodie.table.base.file.format": "ORC"} | NO_METADATA_TABLE)
    table.write("insert", "keys 0-9", trips(range(10), 1000, "insert"))
    table.facts["refused"] = "ORC"
