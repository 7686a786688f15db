"""Tables whose point is what their log files hold."""

from py4j.protocol import Py4JJavaError

from conformance.cases.basics import allow_null_dates, write_small_backlog
from conformance.cases.builder import MOR, NO_METADATA_TABLE, TableBuilder, recipe
from conformance.cases.history import write_history
from conformance.cases.ordering import event_time
from conformance.cases.payloads import marked_row, marked_schema
from conformance.cases.sample_rows import ORDERS, TRIPS, ids, orders, trips
from conformance.releases import ALL

REJECT_EVERY_WRITE = {
    "hoodie.precommit.validators": "org.apache.hudi.client.validator.SqlQuerySingleResultPreCommitValidator",
    "hoodie.precommit.validators.single.value.sql.queries": "select count(*) from <TABLE_NAME>#-1",
}


@recipe("1.0.2")
def mor_parquet_logs(table: TableBuilder) -> None:
    """Log files hold Parquet data blocks in place of Avro ones, with the rich schema."""
    table.define(MOR, ORDERS, options={"hoodie.logfile.data.block.format": "parquet"} | allow_null_dates(table))
    table.write("insert", "keys 0-59, ts 1000", orders(range(60), 1000, "insert"))
    table.write("upsert", "update 0-29, ts 2000", orders(range(30), 2000, "update"))
    table.write("delete", "delete 25-34", orders(range(25, 35), 3000, "delete"))
    changes = orders(range(10), 3000, "update 2") + orders(range(10, 15), 1500, "late")
    table.write("upsert", "0-9 ts 3000; 10-14 ts 1500 (late)", changes)


@recipe("0.15.0")
def mor_hfile_logs(table: TableBuilder) -> None:
    """Log files of a data table hold HFile blocks."""
    table.define(MOR, TRIPS, partition=None, options={"hoodie.logfile.data.block.format": "hfile"} | NO_METADATA_TABLE)
    write_small_backlog(table)


@recipe("1.2.0")
def mor_merge_into(table: TableBuilder) -> None:
    """SQL MERGE INTO wrote log blocks holding only the updated columns: two different column sets over
    overlapping keys, with some late rows, followed by a SQL DELETE."""
    table.define(MOR, TRIPS, options={"hoodie.spark.sql.merge.into.partial.updates": "true"})
    table.write("insert", "keys 0-59, ts 1000", trips(range(60), 1000, "insert"))
    table.register_in_catalog()
    merge = f"merge into {table.name} t using changes s on t.id = s.id when matched then update set "
    table.frame(trips(range(30), 2000, "unused")).createOrReplaceTempView("changes")
    table.sql("0-29 ts 2000", merge + "t.fare = s.fare, t.ts = s.ts")
    second = trips(range(20, 40), 3000, "merge 2") + trips(ids((0, 5), (40, 45)), 500, "late merge")
    table.frame(second).createOrReplaceTempView("changes")
    table.sql("20-39 ts 3000; 0-4 and 40-44 ts 500", merge + "t.city = s.city, t.note = s.note, t.ts = s.ts")
    table.sql("delete 55-59", f"delete from {table.name} where id >= 'k0055'")


@recipe("0.15.0", "1.0.2")
def mor_failed_write(table: TableBuilder) -> None:
    """The last deltacommit is inflight: a pre-commit validator rejected it after its log files, base files
    and markers were written. None of its rows may be visible."""
    table.define(MOR, TRIPS)
    table.write("insert", "keys 0-59", trips(range(60), 1000, "insert"))
    table.write("upsert", "update 0-19", trips(range(20), 2000, "update"))
    uncommitted = trips(ids((10, 40), (60, 70)), 3000, "uncommitted")
    try:
        table.write("upsert", "update 10-39, add 60-69; fails validation", uncommitted, REJECT_EVERY_WRITE)
    except Py4JJavaError:
        if table.table.instants()[-1]["state"] == "INFLIGHT":
            return
        raise
    raise RuntimeError("the validator let the write pass")


@recipe(*ALL)
def mor_rolled_back(table: TableBuilder) -> None:
    """A deltacommit was rolled back, and another followed. Table version 6 keeps the dead blocks and appends a
    rollback command block; later versions delete the log files."""
    table.define(MOR, TRIPS)
    table.write("insert", "keys 0-39", trips(range(40), 1000, "insert"))
    table.write("upsert", "update 0-9", trips(range(10), 2000, "update"))
    table.write("upsert", "update 5-24, add 40-43", trips(ids((5, 25), (40, 44)), 9000, "rolled back"))
    table.steps.append({"operation": "rollback", "note": "roll that upsert back"})
    with table.table.write_client({"hoodie.rollback.using.markers": "false"}) as client:
        if not client.rollback(table.table.instants()[-1]["time"]):
            raise RuntimeError("nothing was rolled back")
    table.write("upsert", "update 20-29", trips(range(20, 30), 3000, "after rollback"))


@recipe(*ALL)
def mor_log_compacted(table: TableBuilder) -> None:
    """Log compaction stitched the blocks of four deltacommits together, and one more deltacommit followed."""
    table.define(MOR, marked_schema(table), partition=None, options=NO_METADATA_TABLE | event_time(table))
    write_history(table, marked_row, keys=80, commits=("insert", "upsert", "upsert", "delete", "upsert"))
    table.steps.append({"operation": "logcompact", "note": "Hudi's own log compaction"})
    none = table.hudi.classes.common.util.Option.empty()
    settings = {"hoodie.log.compaction.enable": "true", "hoodie.log.compaction.blocks.threshold": "1"}
    with table.table.write_client(settings) as client:
        instant = client.scheduleLogCompaction(none).get()
        result = client.logCompact(instant)
        client.commitLogCompaction(instant, result if table.version >= 9 else result.getCommitMetadata().get(), none)
    later = [{"id": f"k{i:04d}", "ts": 300, "note": "after", "_hoodie_is_deleted": False} for i in range(0, 80, 4)]
    table.write("upsert", "every fourth key, rank 2", later)
