"""Event-time ordering by each type of field, with deletes that carry an ordering value."""

from functools import partial
from random import Random

from conformance.cases.builder import MODEL, MOR, NO_METADATA_TABLE, TableBuilder, recipe, register
from conformance.cases.history import Event, write_history
from conformance.hudi.table import WRITE, Options
from conformance.releases import ALL
from conformance.rows import Row

ASCENDING: dict[str, tuple[str, list[object]]] = {
    # UTF-8 puts U+FF5E before the bicycle, and UTF-16 puts it after.
    "string": ("string", ["10", "9", "Zebra", "\uff5e", "\U0001f6b2"]),
    "decimal": ("decimal(12,3)", ["-10.500", "-0.001", "2.000", "9.999", "10.000"]),
    "timestamp": (
        "timestamp",
        [
            "1969-12-31T23:59:59.000000Z",
            "2024-03-01T00:00:00.000001Z",
            "2024-03-01T00:00:00.000002Z",
            "2024-03-01T00:00:00.000003Z",
            "2031-01-01T00:00:00.000000Z",
        ],
    ),
    "date": ("date", ["1969-12-31", "2024-02-28", "2024-02-29", "2024-03-01", "2031-01-01"]),
    "double": ("double", [-1e300, -0.5, 0.25, 9.5, 10.0]),
    # An int 0 is also how Hudi writes "no ordering value".
    "int_zero": ("int", [-2, -1, 0, 1, 2]),
    "long_zero": ("long", [-(2**62), 0, 5, 2**62, 2**62 + 1]),
}


def event_time(table: TableBuilder, ordering: str = "ts") -> Options:
    if table.version > 6:
        return {"hoodie.write.record.merge.mode": "EVENT_TIME_ORDERING"}
    return {WRITE + "payload.class": MODEL + "DefaultHoodieRecordPayload", "hoodie.payload.ordering.field": ordering}


def can_order_deletes(table: TableBuilder, column_type: str) -> bool:
    """1.x cannot write a delete whose ordering value is a date, and 1.0.2 cannot read one with a decimal."""
    if column_type == "date":
        return table.version == 6
    return table.version != 8 or not column_type.startswith("decimal")


def build(columns: str, ordering: str | None, ranked: list[Row], table: TableBuilder) -> None:
    def row(event: Event, _: Random) -> Row:
        note = f"commit {event.commit + 1} {event.label}"
        return {"id": event.id, **ranked[event.rank], "note": note, "_hoodie_is_deleted": event.deleted}

    schema = f"id string not null, {columns}, note string, _hoodie_is_deleted boolean"
    options = event_time(table, ordering) if ordering else {"hoodie.combine.before.upsert": "false"}
    table.define(MOR, schema, ordering, None, NO_METADATA_TABLE | options)
    # 1.0.2 cannot read a re-insert after the delete operation unless the ordering field is an int.
    reinserts = table.version != 8 or ordering is None or columns.startswith("ord int")
    marked_deletes = can_order_deletes(table, columns.split()[1])
    write_history(table, row, 160, ("insert", "upsert", "delete", "upsert"), marked_deletes, reinserts)


for short_name, (column_type, ascending) in ASCENDING.items():
    register(
        f"mor_order_{short_name}",
        ALL,
        f"Event-time ordering by a {column_type} field, over a dense history.",
        partial(build, f"ord {column_type} not null", "ord", [{"ord": value} for value in ascending]),
    )


@recipe(*ALL)
def mor_order_nested(table: TableBuilder) -> None:
    """Event-time ordering by a field inside a struct, over a dense history."""
    ranked = [{"source": {"name": "db", "at": 100 * (rank + 1)}} for rank in range(5)]
    build("source struct<name: string, at: long>", "source.at", ranked, table)


@recipe("1.2.0")
def mor_order_null(table: TableBuilder) -> None:
    """Event-time ordering by a nullable int. Rank 0 is null; the others are -1, 1, 2 and 3. There are no deletes,
    since Hudi cannot read one that follows a null."""

    def row(event: Event, _: Random) -> Row:
        return {
            "id": event.id,
            "ts": (None, -1, 1, 2, 3)[event.rank],
            "note": f"commit {event.commit + 1} {event.label}",
        }

    table.define(MOR, "id string not null, ts int, note string", "ts", None, NO_METADATA_TABLE | event_time(table))
    write_history(table, row, keys=120, commits=("insert", "upsert", "upsert"), marked_deletes=False)


@recipe(*ALL)
def mor_order_null_base(table: TableBuilder) -> None:
    """A bulk insert left a null ordering value in every other base row; later writes have one, some negative."""

    def row(event: Event, _: Random) -> Row:
        value = None if event.commit == 0 and event.key % 2 else event.rank - 1
        return {"id": event.id, "ts": value, "note": event.label, "_hoodie_is_deleted": event.deleted}

    schema = "id string not null, ts int, note string, _hoodie_is_deleted boolean"
    table.define(MOR, schema, partition=None, options=NO_METADATA_TABLE | event_time(table))
    write_history(table, row, keys=80, commits=("bulk_insert", "upsert", "upsert"))


@recipe("1.2.0")
def mor_order_two_fields(table: TableBuilder) -> None:
    """Event-time ordering by two fields, over a dense history."""
    pairs = [("a", 9), ("b", 1), ("b", 2), ("b", 10), ("c", 0)]
    build(
        "major string not null, minor long not null", "major,minor", [{"major": a, "minor": b} for a, b in pairs], table
    )


@recipe(*ALL)
def mor_order_none(table: TableBuilder) -> None:
    """No ordering field, over a dense history."""
    build("ord long", None, [{"ord": rank} for rank in range(5)], table)
