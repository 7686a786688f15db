"""Has Hudi write the benchmark's table: 15 columns, 4 file groups, five upserts of 5% and a delete of 1% in logs."""

import shutil
from pathlib import Path

from pyspark.sql import DataFrame

from conformance.hudi.session import FULL_SPEED, Hudi, start_hudi
from conformance.hudi.table import WRITE, HudiTable

RELEASE = "1.2.0"
UPSERTS = 5
OPTIONS = {
    "hoodie.table.name": "orders",
    WRITE + "table.type": "MERGE_ON_READ",
    WRITE + "recordkey.field": "id",
    WRITE + "precombine.field": "ts",
    WRITE + "partitionpath.field": "region",
    "hoodie.compact.inline": "false",
}


def prepare(bundle: Path, scratch: Path, path: Path, rows: int) -> None:
    hudi = start_hudi(RELEASE, bundle, scratch, FULL_SPEED)
    try:
        write_table(hudi, path, rows)
    finally:
        hudi.stop()


def write_table(hudi: Hudi, path: Path, rows: int) -> None:
    """The table appears at `path` only once it is whole."""
    unfinished = path.with_name(path.name + ".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    table = HudiTable(hudi, unfinished, OPTIONS | {"hoodie.parquet.small.file.limit": "0"})
    # One task for each partition, and so one file group.
    everything = orders(hudi, rows, version=0, percent=100).repartition(4, "region")
    table.write("bulk_insert", everything, {"hoodie.bulkinsert.sort.mode": "NONE"})
    for version in range(1, UPSERTS + 1):
        table.write("upsert", orders(hudi, rows, version, percent=5))
    table.write("delete", orders(hudi, rows, UPSERTS + 1, percent=1))
    slices = table.file_slices()
    if len(slices) != 4 or any(len(found["logFiles"]) != UPSERTS + 1 for found in slices):
        raise RuntimeError(f"expected 4 file groups with {UPSERTS + 1} logs each, and got {slices}")
    unfinished.rename(path)


def orders(hudi: Hudi, rows: int, version: int, percent: int) -> DataFrame:
    """Values come from hashes of the row number and the version, so every run writes the same data."""

    def draw(salt: str, below: int) -> str:
        return f"pmod(xxhash64(n, {version}, '{salt}'), {below})"

    return (
        hudi.spark.range(rows)
        .toDF("n")
        .where(f"{draw('chosen', 100)} < {percent}")
        .selectExpr(
            "md5(cast(n as string)) as id",
            f"1700000000000 + {version} * 100000000L + n as ts",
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
            "concat('r', pmod(n, 4)) as region",
        )
    )
