"""Has Hudi write a table whose schema, merge rule, layout and history all follow from a seed."""

from dataclasses import dataclass
from random import Random

from pyspark.sql import types

from conformance.cases.builder import MODEL, MOR, NO_METADATA_TABLE, TableBuilder
from conformance.cases.ordering import ASCENDING, can_order_deletes
from conformance.cases.payloads import MARKED_PAYLOADS
from conformance.generator.schemas import evolved, random_fields, random_value
from conformance.hudi.frames import parse_schema
from conformance.hudi.table import WRITE, Options
from conformance.rows import Row

KEYS = 60


@dataclass
class Writer:
    """Draws rows for the schema of the moment."""

    random: Random
    ordering_type: str
    ascending: list[object]
    fields: list[types.StructField]

    @property
    def schema(self) -> types.StructType:
        fixed = f"id string not null, ts {self.ordering_type} not null, region string not null, note string"
        return types.StructType([*parse_schema(fixed + ", _hoodie_is_deleted boolean").fields, *self.fields])

    def rows(self, keys: list[int], commit: int, delete_share: float) -> list[Row]:
        random = self.random
        return [
            {
                "id": f"{'ké鍵'[key % 3]}{key}",
                "ts": random.choice(self.ascending),
                "region": f"r{key % 2}",
                "note": f"commit {commit}",
                "_hoodie_is_deleted": random.random() < delete_share,
                **{field.name: random_value(random, field.dataType, field.nullable) for field in self.fields},
            }
            for key in keys
        ]


def write_random_table(table: TableBuilder, seed: int) -> None:
    random = Random(f"{table.version}/{seed}")
    ordering_type, ascending = random.choice(list(ASCENDING.values()))
    writer = Writer(random, ordering_type, ascending, random_fields(random, random.randint(3, 8)))
    options = merge_rule(random, table.version) | layout(random, table.version)
    table.define(MOR, writer.schema, "ts", random.choice(["region", None]), options)
    table.write("insert", "", writer.rows(list(range(KEYS * 3 // 4)), 0, 0))

    delete_share = 0.2 if can_order_deletes(table, ordering_type) else 0
    live = list(range(KEYS))
    middle = random.choices(["upsert", "delete", "evolve", "compact"], [4, 2, 2, 1], k=random.randint(2, 4))
    for commit, action in enumerate(["upsert", *middle, "upsert"], start=1):
        keys = random.sample(live, len(live) // (6 if action == "delete" else 2))
        if action == "compact":
            table.compact()
        elif action == "delete":
            table.write("delete", "", writer.rows(keys, commit, 0))
            # 1.0.2 cannot read a re-insert after the delete operation unless the ordering field is an int.
            if table.version == 8 and ordering_type != "int":
                live = [key for key in live if key not in keys]
        else:
            if action == "evolve":
                # 0.15.0 cannot read a nested field whose type has changed.
                writer.fields = evolved(random, writer.fields, commit, widen=True, widen_nested=table.version > 6)
                table.use_schema(writer.schema)
            table.write("upsert", action, writer.rows(keys, commit, delete_share))


def merge_rule(random: Random, version: int) -> Options:
    if version > 6 and random.random() < 0.4:
        return {"hoodie.write.record.merge.mode": random.choice(["EVENT_TIME_ORDERING", "COMMIT_TIME_ORDERING"])}
    payload = random.choice(list(MARKED_PAYLOADS.values()))
    return {WRITE + "payload.class": MODEL + payload, "hoodie.payload.ordering.field": "ts"}


def layout(random: Random, version: int) -> Options:
    options = {"hoodie.logfile.data.block.format": random.choice(["avro", "avro", "avro", "parquet"])}
    if random.random() < 0.7:
        return options | NO_METADATA_TABLE
    # 1.0.2 cannot collect column stats for a null date in a log block.
    return options | {"hoodie.metadata.index.column.stats.enable": str(version != 8).lower()}
