"""One dense history for each payload class that ships with Hudi."""

import base64
from functools import partial
from random import Random

from conformance.cases.builder import MODEL, MOR, NO_METADATA_TABLE, TableBuilder, recipe, register
from conformance.cases.history import Event, write_history
from conformance.hudi.table import WRITE, Options
from conformance.releases import ALL
from conformance.rows import Row

VALUES = "note string, city string, fare double, riders int, tags array<string>, car struct<make: string, seats: int>"
TOASTED = "__debezium_unavailable_value"
MARKED_PAYLOADS = {
    "default": "DefaultHoodieRecordPayload",
    "overwrite": "OverwriteWithLatestAvroPayload",
    "event_time": "EventTimeAvroPayload",
    "partial": "PartialUpdateAvroPayload",
    "non_defaults": "OverwriteNonDefaultsWithLatestAvroPayload",
}


def payload_options(payload: str, ordering: str) -> Options:
    return {WRITE + "payload.class": MODEL + payload, "hoodie.payload.ordering.field": ordering, **NO_METADATA_TABLE}


def ordering_type(table: TableBuilder) -> str:
    """1.0.2 cannot read a re-insert after the delete operation unless the ordering field is an int."""
    return "int" if table.version == 8 else "long"


def values(event: Event, random: Random) -> Row:
    """Each value tells which commit wrote it, unless it is null or looks like a default."""
    n = event.commit + 1
    choices: dict[str, list[object]] = {
        "city": [f"city {n}", f"city {n}", ""],
        "fare": [n + 0.5, n + 0.5, 0.0],
        "riders": [n, n, 0],
        "tags": [[f"tag {n}"], []],
        "car": [{"make": f"make {n}", "seats": None}, {"make": None, "seats": n}],
    }
    drawn = {name: random.choice([*options, None, None]) for name, options in choices.items()}
    return {"id": event.id, "note": f"commit {n} {event.label}", **drawn}


def marked_row(event: Event, random: Random) -> Row:
    return {**values(event, random), "ts": 100 * (event.rank + 1), "_hoodie_is_deleted": event.deleted}


def marked_schema(table: TableBuilder) -> str:
    return f"id string not null, ts {ordering_type(table)} not null, {VALUES}, _hoodie_is_deleted boolean"


def build_marked(payload: str, table: TableBuilder) -> None:
    table.define(MOR, marked_schema(table), "ts", None, payload_options(payload, "ts"))
    write_history(table, marked_row)


for short_name, payload_class in MARKED_PAYLOADS.items():
    register(
        f"mor_payload_{short_name}",
        ALL,
        f"{payload_class} over a dense history, with null fields and deletes by _hoodie_is_deleted.",
        partial(build_marked, payload_class),
    )


@recipe(*ALL)
def mor_payload_dms(table: TableBuilder) -> None:
    """AWSDmsAvroPayload over a dense history; Op is I, U or D."""

    def row(event: Event, random: Random) -> Row:
        return {**values(event, random), "ts": 100 * (event.rank + 1), "Op": event.label[0].upper()}

    schema = f"id string not null, ts {ordering_type(table)} not null, Op string, {VALUES}"
    table.define(MOR, schema, "ts", None, payload_options("AWSDmsAvroPayload", "ts"))
    write_history(table, row)


def debezium_operation(event: Event) -> Row:
    return {"_change_operation_type": "d" if event.deleted else "u" if event.commit else "c"}


@recipe(*ALL)
def mor_payload_mysql(table: TableBuilder) -> None:
    """MySqlDebeziumAvroPayload over a dense history. Binlog positions sort differently as text and as numbers."""

    def row(event: Event, random: Random) -> Row:
        file, position = [(1, 500), (2, 9), (2, 10), (2, 100), (3, 4)][event.rank]
        return {
            **values(event, random),
            **debezium_operation(event),
            "_event_bin_file": f"mysql-bin.{file:06d}",
            "_event_pos": position,
            "_event_seq": f"{file:06d}.{position}",
        }

    ordering = "_event_bin_file,_event_pos" if table.version >= 9 else "_event_seq"
    schema = f"""id string not null, _change_operation_type string, _event_bin_file string, _event_pos long,
        _event_seq string, {VALUES}"""
    table.define(MOR, schema, ordering, None, payload_options("debezium.MySqlDebeziumAvroPayload", ordering))
    write_history(table, row, reinserts=table.version != 8)


@recipe(*ALL)
def mor_payload_postgres(table: TableBuilder) -> None:
    """PostgresDebeziumAvroPayload over a dense history, with the TOAST marker in a string and a bytes column."""

    def row(event: Event, random: Random) -> Row:
        choices = [f"text {event.commit + 1}", None, *([TOASTED] * (2 if event.commit else 0))]
        body, blob = random.choice(choices), random.choice(choices)
        return {
            **values(event, random),
            **debezium_operation(event),
            "_event_lsn": 100 * (event.rank + 1),
            "body": body,
            "blob": blob and base64.b64encode(blob.encode()).decode(),
        }

    schema = f"id string not null, _change_operation_type string, _event_lsn long, body string, blob binary, {VALUES}"
    options = payload_options("debezium.PostgresDebeziumAvroPayload", "_event_lsn")
    table.define(MOR, schema, "_event_lsn", None, options)
    write_history(table, row, reinserts=table.version != 8)


@recipe("0.15.0", "1.2.0")
def mor_payload_custom(table: TableBuilder) -> None:
    """A payload class whose rules Laketender does not know."""
    payload = "FirstValueAvroPayload" if table.version == 6 else "ReverseOrderHoodieRecordPayload"
    table.define(MOR, marked_schema(table), "ts", None, payload_options(payload, "ts"))
    write_history(table, marked_row, keys=20, commits=("insert", "upsert"))
    table.facts["refused"] = payload
