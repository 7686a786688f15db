"""Has Hudi sum up the rows of tables that are too large to compare one by one."""

from collections.abc import Sequence
from pathlib import Path

from pyspark.sql import functions, types

from conformance.hudi.session import Hudi
from conformance.hudi.table import HudiTable
from conformance.rows import FILE_NAME


def checksum(hudi: Hudi, path: Path, query_type: str, ignored: Sequence[str] = ()) -> str:
    """The row count, and the sum of a hash of every column but the file name and the ignored."""
    frame = HudiTable(hudi, path, {}).frame({"hoodie.datasource.query.type": query_type}).drop(FILE_NAME, *ignored)
    columns = [
        # Spark hashes no map, and the order of a map's entries means nothing.
        functions.array_sort(functions.map_entries(name))
        if isinstance(frame.schema[name].dataType, types.MapType)
        else functions.col(name)
        for name in sorted(frame.columns)
    ]
    row_hash = functions.xxhash64(*columns).cast("decimal(38,0)")
    ((count, total),) = frame.agg(functions.count("*"), functions.sum(row_hash)).collect()
    return f"{count:,} rows with the checksum {int(total or 0) % 2**64:016x}"
