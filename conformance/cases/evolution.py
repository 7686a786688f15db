"""Tables whose schema changed between deltacommits, so that base files and log blocks of several schemas are live."""

from collections.abc import Iterable

from conformance.cases.builder import MOR, NO_METADATA_TABLE, TableBuilder, recipe
from conformance.cases.ordering import event_time
from conformance.cases.sample_rows import TRIPS, decimal, ids, trips
from conformance.releases import ALL
from conformance.rows import Row

KEYS = "id string not null, ts long not null"


@recipe("1.0.2")
def mor_evolved(table: TableBuilder) -> None:
    """The schema changed between deltacommits: a nullable column `tip` was added, then `riders` went from
    int to long. Base files and log blocks of all three schemas are live."""
    table.define(MOR, TRIPS)
    table.write("insert", "keys 0-59, first schema", trips(range(60), 1000, "schema 1"))
    table.write("upsert", "update 0-19, first schema", trips(range(20), 2000, "schema 1 update"))
    table.use_schema(TRIPS + ", tip double")
    tipped = trips(ids((10, 30), (60, 70)), 3000, "schema 2", tip=1.5)
    table.write("upsert", "add column tip; update 10-29, add 60-69", tipped)
    table.use_schema(TRIPS.replace("riders int", "riders long") + ", tip double")
    widened = trips(ids((24, 40, 2), (70, 80)), 4000, "schema 3", tip=2.25, riders=5_000_000_000)
    table.write("upsert", "riders becomes long; update even keys 24-38, add 70-79", widened)


@recipe("0.15.0", "1.2.0")
def mor_evolved_nested(table: TableBuilder) -> None:
    """Fields were added inside a struct, a list of structs and a map of structs. On table version 9, nested ints
    also became longs, which 0.15.0 cannot read."""

    def columns(fields: str) -> str:
        return f"car struct<{fields}>, stops array<struct<{fields}>>, named map<string, struct<{fields}>>"

    def values(item: Row) -> Row:
        return {"car": item, "stops": [item, item], "named": {"first": item}}

    before = [values({"name": "old", "size": 4}), {"car": None, "stops": [], "named": None}]
    kind, size = ("int", 5) if table.version == 6 else ("long", 5_000_000_000)
    after = [values({"name": "new", "size": size, "colour": "red"})]
    evolve(
        table, columns("name: string, size: int"), before, columns(f"name: string, size: {kind}, colour: string"), after
    )


@recipe("0.15.0", "1.2.0")
def mor_evolved_numbers(table: TableBuilder) -> None:
    """int became long, float and double; long became double; float became double."""
    before: list[Row] = [{"a": -7, "b": 16_777_217, "c": 2**31 - 1, "d": 2**53 + 1, "e": 0.1}, {"a": 1, "e": 1.1e10}]
    after = [{"a": 5_000_000_000, "b": 0.5, "c": 0.1, "d": 0.2, "e": 0.3}]
    evolve(
        table, "a int, b int, c int, d long, e float", before, "a long, b float, c double, d double, e double", after
    )


@recipe("1.0.2", "1.2.0")
def mor_evolved_floats(table: TableBuilder) -> None:
    """float became double in a column, and inside a struct, a list and a map. The releases differ on the nested."""

    def columns(kind: str) -> str:
        return f"plain {kind}, car struct<size: {kind}>, stops array<{kind}>, named map<string, {kind}>"

    def values(size: float) -> list[Row]:
        return [{"plain": size, "car": {"size": size}, "stops": [size], "named": {"first": size}}]

    evolve(table, columns("float"), values(0.1), columns("double"), values(0.3))


@recipe("0.15.0", "1.2.0")
def mor_evolved_strings(table: TableBuilder) -> None:
    """int, long, float and double became string."""
    before: list[Row] = [{"a": -7, "b": 2**62, "c": 0.1, "d": 1e21}, {"c": 1.1e10, "d": 12.0}, {"d": 0.00001}]
    after = [{"a": "one", "b": "two", "c": "three", "d": "four"}]
    evolve(table, "a int, b long, c float, d double", before, "a string, b string, c string, d string", after)


@recipe("1.2.0")
def mor_evolved_decimal(table: TableBuilder) -> None:
    """A decimal gained precision."""
    before = [{"price": decimal(-1250, 2)}, {"price": decimal(9_999_999, 2)}]
    evolve(table, "price decimal(7,2)", before, "price decimal(20,2)", [{"price": decimal(10**19, 2)}])


@recipe(*ALL)
def mor_schema_on_read(table: TableBuilder) -> None:
    """Schema-on-read is on, so each commit carries the columns' ids. A column was added and `riders` became long."""
    options = {"hoodie.schema.on.read.enable": "true"} | NO_METADATA_TABLE | event_time(table)
    table.define(MOR, TRIPS, partition=None, options=options)
    table.write("insert", "keys 0-29, first schema", trips(range(30), 1000, "schema 1"))
    table.write("upsert", "update 0-11, first schema", trips(range(12), 2000, "schema 1 update"))
    table.use_schema(TRIPS.replace("riders int", "riders long") + ", tip double")
    table.write("upsert", "second schema: update 6-17", trips(range(6, 18), 3000, "schema 2", tip=1.5))


def evolve(table: TableBuilder, old_columns: str, old: list[Row], new_columns: str, new: list[Row]) -> None:
    def rows(keys: Iterable[int], ts: int, values: list[Row]) -> list[Row]:
        return [{"id": f"k{i:04d}", "ts": ts, **values[i % len(values)]} for i in keys]

    table.define(MOR, f"{KEYS}, {old_columns}", partition=None, options=NO_METADATA_TABLE | event_time(table))
    table.write("insert", "keys 0-29, first schema", rows(range(30), 1000, old))
    table.write("upsert", "update 0-11, first schema", rows(range(12), 2000, old))
    table.use_schema(f"{KEYS}, {new_columns}")
    changes = rows(ids((6, 18), (30, 33)), 3000, new) + rows(ids((0, 2), (18, 21)), 500, new)
    table.write("upsert", "second schema: update 6-17, add 30-32, late update 0-1 and 18-20", changes)
