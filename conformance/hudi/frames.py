"""Moves rows between their JSON form and Spark's data frames, without starting Python workers."""

import json
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions, types

from conformance.rows import Row

WRITE_JSON = {"ignoreNullFields": "false", "timeZone": "UTC", "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'"}


def parse_schema(ddl: str) -> types.StructType:
    schema = types._parse_datatype_string(ddl)
    if not isinstance(schema, types.StructType):
        raise ValueError(f"not a list of columns: {ddl}")
    return schema


def to_frame(spark: SparkSession, rows: list[Row], schema: types.StructType) -> DataFrame:
    jvm: Any = spark._jvm
    session = spark._jsparkSession
    java_schema = session.parseDataType(schema.json())
    text = session.createDataset([json.dumps(rows)], jvm.org.apache.spark.sql.Encoders.STRING())
    parsed = session.read().schema(java_schema).option("mode", "FAILFAST").json(text)
    # The JSON reader makes every field nullable; a second frame restores the schema.
    return DataFrame(session.createDataFrame(parsed.collectAsList(), java_schema), spark)


def to_rows(frame: DataFrame) -> list[Row]:
    if not frame.columns:
        return []
    texts = frame.select(functions.to_json(functions.struct("*"), WRITE_JSON)).collect()
    return [with_exact_decimals(json.loads(text, parse_float=Decimal), frame.schema) for (text,) in texts]


def with_exact_decimals(value: Any, kind: types.DataType) -> Any:
    """Turns decimals in Spark's JSON into plain strings at the column's scale."""
    if value is None:
        return None
    if isinstance(kind, types.DecimalType):
        return format(Decimal(value), f".{kind.scale}f")
    if isinstance(kind, types.StructType):
        return {field.name: with_exact_decimals(value[field.name], field.dataType) for field in kind.fields}
    if isinstance(kind, types.ArrayType):
        return [with_exact_decimals(item, kind.elementType) for item in value]
    if isinstance(kind, types.MapType):
        return {key: with_exact_decimals(item, kind.valueType) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value
