"""Tables whose rows carry _hoodie_operation. Flink writes these; on Spark only the write client can."""

from itertools import product

from conformance.cases.builder import MOR, NO_METADATA_TABLE, TableBuilder, recipe
from conformance.cases.ordering import event_time

Change = tuple[str, int]
"""The operation, and the ordering value."""

CHANGES: list[Change | None] = [None, *product(("I", "-U", "U", "D"), (100, 200, 300))]


@recipe("1.0.2", "1.2.0")
def mor_operation_field(table: TableBuilder) -> None:
    """Rows carry _hoodie_operation: I, -U, U or D. Each key is inserted with ts 200 and then meets its own pair
    of changes, each older than that, equal or newer."""
    options = {"hoodie.allow.operation.metadata.field": "true", "hoodie.index.type": "SIMPLE"}
    schema = "id string not null, ts int not null, note string"
    table.define(MOR, schema, partition=None, options=options | NO_METADATA_TABLE | event_time(table))
    stories = {f"k{n:04d}": pair for n, pair in enumerate(product(CHANGES, repeat=2))}
    table.write("insert", "every key, ts 200", [{"id": key, "ts": 200, "note": "insert"} for key in stories])
    for commit in range(2):
        write_changes(table, {key: change for key, pair in stories.items() if (change := pair[commit])})
    table.facts["events"] = {
        key: ", ".join(f"{change[0]} {change[1]}" if change else "-" for change in pair)
        for key, pair in stories.items()
    }
    if table.version == 8:
        # Spark's reader shows the rows marked D. Flink, whose jobs write such rows, takes them for deletes.
        table.facts["rowFilter"] = "_hoodie_operation is distinct from 'D'"


def write_changes(table: TableBuilder, changes: dict[str, Change]) -> None:
    table.steps.append({"operation": "upsert", "note": "see events", "inputRows": len(changes)})
    jvm, model = table.hudi.jvm, table.hudi.classes.common.model
    avro = jvm.org.apache.avro
    with table.table.write_client({"hoodie.auto.commit": "false"}) as client:
        schema = avro.Schema.Parser().parse(client.getConfig().getSchema())
        records = jvm.java.util.ArrayList()
        for key, (operation, ts) in changes.items():
            row = avro.generic.GenericData.Record(schema)
            for name, value in {"id": key, "ts": ts, "note": f"commit {len(table.steps)} {operation}"}.items():
                row.put(name, value)
            payload = model.DefaultHoodieRecordPayload(row, ts)
            records.add(
                model.HoodieAvroRecord(model.HoodieKey(key, ""), payload, model.HoodieOperation.fromName(operation))
            )
        instant = client.startCommit()
        statuses = client.upsert(table.hudi.spark._jsc.parallelize(records, 1), instant)
        if any(status.hasErrors() for status in statuses.collect()) or not client.commit(instant, statuses):
            raise RuntimeError("Hudi did not write every change")
