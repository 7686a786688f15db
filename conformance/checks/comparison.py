"""Compares two sets of rows by value: floats at their column's width, integers exactly, maps in any order."""

import json
import struct
from collections import Counter
from typing import Any

from pyspark.sql import types

from conformance.checks.failure import CheckFailed
from conformance.rows import KEY, Row

MATCHED_BY = "matched by"
"""An extra column that tells which of several filters found a row."""


def expect_same_rows(actual: list[Row], expected: list[Row], schema: types.StructType) -> None:
    got, wanted = (Counter(canonical(row, schema) for row in rows) for rows in (actual, expected))
    if got == wanted:
        return
    extra, missing = sorted((got - wanted).elements()), sorted((wanted - got).elements())
    counts = f"{len(actual)} rows for {len(expected)} expected, {len(missing)} missing and {len(extra)} unexpected"
    raise CheckFailed(f"{counts}; {first_difference([*map(json.loads, extra)], [*map(json.loads, missing)])}")


def canonical(row: Row, schema: types.StructType) -> str:
    return json.dumps(normalized(row, schema), sort_keys=True, ensure_ascii=False)


def normalized(value: Any, kind: types.DataType | None) -> Any:
    """A value that does not fit its type, or has none, stays as it is and so shows up as a difference."""
    if isinstance(kind, types.StructType) and isinstance(value, dict):
        kinds = {field.name: field.dataType for field in kind.fields}
        return {name: normalized(item, kinds.get(name)) for name, item in value.items()}
    if isinstance(kind, types.MapType) and isinstance(value, dict):
        return {key: normalized(item, kind.valueType) for key, item in value.items()}
    if isinstance(kind, types.ArrayType) and isinstance(value, list):
        return [normalized(item, kind.elementType) for item in value]
    if isinstance(kind, types.FloatType) and type(value) in (int, float):
        return struct.unpack("f", struct.pack("f", value))[0]
    if isinstance(kind, types.DoubleType) and type(value) in (int, float):
        return float(value)
    return value


def first_difference(extra: list[Row], missing: list[Row]) -> str:
    def key_of(row: Row) -> Any:
        key = row.get("id", row.get(KEY))
        return f"{key} (filter on {row[MATCHED_BY]})" if MATCHED_BY in row else key

    wanted = {key_of(row): row for row in missing}
    if not extra:
        return f"{min(map(str, wanted))} is missing"
    got = min(extra, key=lambda row: (key_of(row) not in wanted, str(key_of(row))))
    if key_of(got) not in wanted:
        return f"{key_of(got)} should not be there, or is there twice"
    want = wanted[key_of(got)]

    def shown(row: Row, column: str) -> str:
        return json.dumps(row[column], ensure_ascii=False) if column in row else "absent"

    columns = sorted(column for column in {*got, *want} if shown(got, column) != shown(want, column))
    details = [f"{column} is {shown(got, column)[:120]}, not {shown(want, column)[:120]}" for column in columns[:4]]
    return f"in {key_of(got)}, {'; '.join(details)}"
