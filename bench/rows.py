"""The rows of the benchmark's tables. Values come from hashes of the row number and the version, so they never vary."""

from collections.abc import Callable

from pyspark.sql import DataFrame

from conformance.hudi.session import Hudi

Draw = Callable[[str, int], str]
"""SQL for a number below the limit, which differs with the salt."""
Columns = Callable[[Draw], list[str]]


def generate(hudi: Hudi, columns: Columns, rows: int, partitions: int, version: int, percent: int) -> DataFrame:
    """A random `percent` of the rows, with the key `id`, the ordering field `ts` and the partition `region`."""

    def draw(salt: str, below: int) -> str:
        return f"pmod(xxhash64(n, {version}, '{salt}'), {below})"

    return (
        hudi.spark.range(rows)
        .toDF("n")
        .where(f"{draw('chosen', 100)} < {percent}")
        .selectExpr(
            "md5(cast(n as string)) as id",
            f"1700000000000 + {version} * 100000000L + n as ts",
            *columns(draw),
            f"concat('r', pmod(n, {partitions})) as region",
        )
    )


def orders(draw: Draw) -> list[str]:
    """15 columns in all."""
    return [
        f"{draw('customer', 5_000_000)} as customer_id",
        f"cast({draw('product', 50_000)} as int) as product_id",
        f"cast({draw('quantity', 20)} + 1 as int) as quantity",
        f"cast({draw('amount', 10_000_000)} / 100 as decimal(12,2)) as amount",
        f"{draw('score', 10**9)} / 1e9 as score",
        f"element_at(array('new', 'paid', 'packed', 'sent', 'returned'), int({draw('status', 5)}) + 1) as status",
        f"concat('city-', {draw('city', 800)}) as city",
        f"concat('user', {draw('email', 10**8)}, '@example.com') as email",
        f"if({draw('noted', 4)} = 0, null, concat('Leave at door ', hex({draw('note', 2**40)}))) as note",
        f"{draw('gift', 10)} = 0 as gift",
        f"timestamp_micros(1700000000000000 + {draw('created', 3 * 10**13)}) as created_at",
        f"date_add(date '2024-01-01', int({draw('due', 365)})) as due",
    ]


def nested(draw: Draw) -> list[str]:
    """A struct in a struct, a list of up to four structs, a list of strings and a map."""
    place = f"named_struct('lat', {draw('lat', 10**6)} / 1e4, 'lon', {draw('lon', 10**6)} / 1e4)"
    items = ", ".join(
        f"named_struct('sku', concat('sku-', {draw(f'sku{i}', 50_000)}), 'quantity', int({draw(f'count{i}', 9)}), "
        f"'price', cast({draw(f'price{i}', 10**6)} / 100 as decimal(12,2)))"
        for i in range(4)
    )
    tags = ", ".join(f"concat('tag-', {draw(f'tag{i}', 100)})" for i in range(3))
    return [
        f"named_struct('city', concat('city-', {draw('city', 800)}), 'place', {place}) as address",
        f"slice(array({items}), 1, int({draw('items', 5)})) as items",
        f"if({draw('tagged', 4)} = 0, null, array({tags})) as tags",
        f"map('source', concat('s', {draw('source', 30)}), 'trace', hex({draw('trace', 2**40)})) as labels",
    ]


def wide(draw: Draw) -> list[str]:
    """200 columns in all: longs, ints, doubles, and strings of few and of many values."""
    kinds: list[Callable[[str], str]] = [
        lambda salt: draw(salt, 10**9),
        lambda salt: f"int({draw(salt, 1000)})",
        lambda salt: f"{draw(salt, 10**6)} / 1e3",
        lambda salt: f"concat('kind-', {draw(salt, 50)})",
        lambda salt: f"if({draw(salt + '?', 2)} = 0, null, hex({draw(salt, 2**40)}))",
    ]
    return [f"{kinds[i % len(kinds)](f'f{i}')} as f{i}" for i in range(197)]
