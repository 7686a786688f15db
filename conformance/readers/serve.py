"""Runs in the readers' own environment. Each line of input names a reader and a table, and gets one line of JSON."""

import base64
import json
import math
import os
import sys
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any

import daft
import hudi
import pyarrow


def main() -> None:
    # The readers print to the standard output too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(answer(*json.loads(line))), file=answers, flush=True)


def answer(reader: str, table: str) -> dict[str, Any]:
    try:
        batches = hudi.HudiTable(table).read() if reader == "hudi-rs" else daft.read_hudi(table).to_arrow().to_batches()
        kinds = [pyarrow.struct(batch.schema) for batch in batches]
        rows = [plain(row, kind) for batch, kind in zip(batches, kinds, strict=True) for row in batch.to_pylist()]
        return {"rows": rows, "schema": spark_type(kinds[0] if kinds else pyarrow.struct([]))}
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        return {"error": " ".join(f"{type(error).__name__}: {error}".split())[:300]}


def plain(value: Any, kind: Any) -> Any:
    """Returns a value in the form of expected.jsonl."""
    if value is None:
        return None
    if pyarrow.types.is_struct(kind):
        return {field.name: plain(value[field.name], field.type) for field in kind}
    if pyarrow.types.is_map(kind):
        return {key: plain(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [plain(item, kind.value_type) for item in value]
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(timezone.utc).replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def spark_type(kind: Any) -> Any:
    """Describes a type as far as the comparison needs it: its nesting, and the width of its floats."""
    if pyarrow.types.is_struct(kind):
        fields = [{"name": f.name, "type": spark_type(f.type), "nullable": True, "metadata": {}} for f in kind]
        return {"type": "struct", "fields": fields}
    if pyarrow.types.is_map(kind):
        return {"type": "map", "keyType": "string", "valueType": spark_type(kind.item_type), "valueContainsNull": True}
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return {"type": "array", "elementType": spark_type(kind.value_type), "containsNull": True}
    return "float" if pyarrow.types.is_float32(kind) else "double" if pyarrow.types.is_float64(kind) else "string"


if __name__ == "__main__":
    main()
