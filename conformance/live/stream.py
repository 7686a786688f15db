"""A structured stream with Hudi's default index, whose micro-batches follow each other without a pause."""

import json
import os
import random
import re
from datetime import datetime
from typing import Any

from pyspark.sql import DataFrame

from conformance.hudi.session import Hudi
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.services.ledger import Ledger, row_of

KEYS = 200
CHANGES = 60
DELETED = "_hoodie_is_deleted"
SCHEMA = f"id string, region string, ts long, amount decimal(9,2), note string, {DELETED} boolean"
FAILED_BATCH = re.compile(r"Micro batch id=\d+ (?:threw|ended up with errors).*(?:\n.*)?")
"""Hudi's sink tries a micro-batch again, so only its log tells of a failure."""


def begin_stream(ledger: Ledger) -> None:
    """Loads the table, with no option but those that define it."""
    ledger.builder.use_schema(SCHEMA)
    defining = ("table.type", "recordkey.field", "precombine.field", "partitionpath.field")
    kept = {"hoodie.table.name", *(WRITE + name for name in defining)}
    ledger.table.options = {name: value for name, value in ledger.table.options.items() if name in kept}
    rows = [row_of(number, 0) for number in range(KEYS)]
    ledger.table.write("upsert", ledger.builder.frame([row | {DELETED: False} for row in rows]))
    ledger.rows = {row["id"]: row for row in rows}


def stream(ledger: Ledger, batches: int, pasted: str, seed: str) -> dict[str, Any]:
    """A fifth of each batch deletes. Keys are drawn from all, so deleted ones come back."""
    draw = random.Random(seed)
    source = ledger.path.with_suffix(".source")
    source.mkdir()
    returned = 0
    for batch in range(1, batches + 1):
        changes = []
        for position, number in enumerate(draw.sample(range(KEYS), CHANGES)):
            row, is_delete = row_of(number, batch), position % 5 == 0
            changes.append(json.dumps(row | {DELETED: is_delete}))
            returned += not is_delete and row["id"] not in ledger.rows
            ledger.rows.pop(row["id"], None)
            if not is_delete:
                ledger.rows[row["id"]] = row
        file = source / f"{batch}.json"
        file.write_text("\n".join(changes))
        os.utime(file, (batch, batch))
    hudi = ledger.stage.hudi
    frame = hudi.spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).json(str(source))
    progress = run_to_end(frame, ledger.table, properties_of(hudi, pasted))
    log = (ledger.stage.folder / f"spark-{hudi.release}.log").read_text()
    return {
        "endedAt": [ended_at(each) for each in progress],
        "returned": returned,
        "failures": FAILED_BATCH.findall(log),
    }


def run_to_end(frame: DataFrame, table: HudiTable, added: Options) -> list[dict[str, Any]]:
    """Gives Spark's report of each micro-batch that had rows."""
    writer = frame.writeStream.format("hudi").options(**table.options | added).outputMode("append")
    query = writer.option("checkpointLocation", f"{table.path}.checkpoint").start(table.base_path)
    try:
        query.processAllAvailable()
        return [each for each in query.recentProgress if "addBatch" in each["durationMs"]]
    finally:
        query.stop()


def ended_at(progress: dict[str, Any]) -> float:
    """In milliseconds since the epoch."""
    began = datetime.fromisoformat(progress["timestamp"].replace("Z", "+00:00"))
    return began.timestamp() * 1000 + int(progress["durationMs"]["triggerExecution"])


def properties_of(hudi: Hudi, text: str) -> Options:
    """As Java reads a properties file."""
    properties = hudi.jvm.java.util.Properties()
    properties.load(hudi.jvm.java.io.StringReader(text))
    return dict(properties)
