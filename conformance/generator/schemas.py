"""Random nested schemas, their evolution, and values that fit them."""

import datetime as dt
from random import Random

from pyspark.sql import types

from conformance.cases.sample_rows import CITIES, EPOCH, binary, decimal, timestamp

MAX_DEPTH = 3
WIDER: dict[types.DataType, list[types.DataType]] = {
    types.IntegerType(): [types.LongType(), types.DoubleType()],
    types.FloatType(): [types.DoubleType()],
}


def random_fields(random: Random, count: int, depth: int = 0) -> list[types.StructField]:
    # Distinct names at each depth, because Avro names a nested record after its field.
    return [
        types.StructField(f"{'cfgh'[depth]}{n}", random_type(random, depth), nullable=random.random() < 0.7)
        for n in range(count)
    ]


def random_type(random: Random, depth: int) -> types.DataType:
    shape = random.random() if depth < MAX_DEPTH else 1
    if shape < 0.12:
        return types.StructType(random_fields(random, random.randint(2, 3), depth + 1))
    if shape < 0.24:
        return types.ArrayType(random_type(random, depth + 1), containsNull=random.random() < 0.5)
    if shape < 0.32:
        return types.MapType(types.StringType(), random_type(random, depth + 1), random.random() < 0.5)
    precision = random.choice([1, 5, 9, 10, 18, 19, 27, 38])
    return random.choice(
        [
            *(types.BooleanType(), types.IntegerType(), types.LongType(), types.FloatType(), types.DoubleType()),
            *(types.StringType(), types.BinaryType(), types.DateType(), types.TimestampType()),
            types.DecimalType(precision, random.randint(0, min(precision, 12))),
        ]
    )


def evolved(
    random: Random, fields: list[types.StructField], suffix: int, widen: bool, widen_nested: bool
) -> list[types.StructField]:
    """Adds a nullable field, widens some numbers, and does the same inside some structs."""

    def evolve(kind: types.DataType) -> types.DataType:
        if random.random() < 0.5:
            return kind
        if isinstance(kind, types.StructType):
            return types.StructType(evolved(random, kind.fields, suffix, widen_nested, widen_nested))
        return random.choice(WIDER.get(kind, [kind])) if widen else kind

    kept = [types.StructField(field.name, evolve(field.dataType), field.nullable) for field in fields]
    return [*kept, types.StructField(f"added{suffix}", random_type(random, MAX_DEPTH))]


def random_value(random: Random, kind: types.DataType, nullable: bool) -> object:
    if nullable and random.random() < 0.25:
        return None
    if isinstance(kind, types.StructType):
        return {field.name: random_value(random, field.dataType, field.nullable) for field in kind.fields}
    if isinstance(kind, types.ArrayType):
        # Hudi's default two-level lists cannot hold a null element, whatever the schema allows.
        return [random_value(random, kind.elementType, False) for _ in range(random.randrange(4))]
    if isinstance(kind, types.MapType):
        keys = random.sample(CITIES, random.randrange(3))
        return {key: random_value(random, kind.valueType, kind.valueContainsNull) for key in keys}
    if isinstance(kind, types.DecimalType):
        return decimal(integer(random, 10**kind.precision - 1), kind.scale)
    return random_scalar(random, kind.typeName())


def random_scalar(random: Random, name: str) -> object:
    match name:
        case "boolean":
            return random.random() < 0.5
        case "integer" | "long":
            return integer(random, 2 ** (31 if name == "integer" else 63) - 1)
        case "float" | "double":
            return random.choice(
                [0.0, random.uniform(-1, 1) * 10 ** random.randint(-20, 20), random.randint(-9, 9) / 4]
            )
        case "string":
            return random.choice(CITIES) * random.choice([1, 1, 30]) + random.choice(["", str(random.randrange(1000))])
        case "binary":
            return binary(random.randbytes(random.randrange(12)))
        case "date":
            return (EPOCH.date() + dt.timedelta(days=integer(random, 40_000))).isoformat()
        case "timestamp":
            return timestamp(EPOCH + dt.timedelta(microseconds=integer(random, 3 * 10**15)))
    raise ValueError(f"no values for {name}")


def integer(random: Random, limit: int) -> int:
    """Favours the edges."""
    return random.choice([0, -1, limit, -limit, *(random.randint(-limit, limit) for _ in range(4))])
