"""Has Hudi sum up the rows of tables that are too large to compare one by one."""

from pathlib import Path

from pyspark.sql import functions

from bench.table import RELEASE
from conformance.hudi.session import FULL_SPEED, start_hudi
from conformance.hudi.table import HudiTable
from conformance.rows import FILE_NAME


def checksums(bundle: Path, scratch: Path, queries: dict[str, tuple[Path, str]]) -> dict[str, tuple[int, int]]:
    """For each table and query type: the row count, and the sum of a hash of every column but the file name."""
    hudi = start_hudi(RELEASE, bundle, scratch, FULL_SPEED)
    try:
        found = {}
        for name, (path, query_type) in queries.items():
            frame = HudiTable(hudi, path, {}).frame({"hoodie.datasource.query.type": query_type}).drop(FILE_NAME)
            row_hash = functions.xxhash64(*sorted(frame.columns)).cast("decimal(38,0)")
            ((count, total),) = frame.agg(functions.count("*"), functions.sum(row_hash)).collect()
            found[name] = (count, int(total or 0))
        return found
    finally:
        hudi.stop()
