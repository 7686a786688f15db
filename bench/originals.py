"""Keeps the tables that Hudi wrote in the cache, each beside the checksum of its snapshot."""

import shutil
import timeit
from functools import partial
from pathlib import Path

from bench.verify import checksum
from bench.workloads import Workload, table_named
from conformance.hudi.session import Hudi
from conformance.hudi.table import HudiTable

SCANS = 3


def original_of(workload: Workload) -> Path:
    return table_named(workload.table_of or workload.name)


def checksum_file(workload: Workload) -> Path:
    """It exists only once the table is whole."""
    return original_of(workload).with_suffix(".checksum")


def write_original(workload: Workload, hudi: Hudi) -> None:
    path = original_of(workload)
    shutil.rmtree(path, ignore_errors=True)
    workload.design.write(HudiTable(hudi, path, workload.design.options))
    checksum_file(workload).write_text(checksum(hudi, path, "snapshot"))


def have_the_same_rows(results: list[tuple[Workload, Path]], hudi: Hudi) -> bool:
    """The base files of each result must hold the original's snapshot. It also times Spark's scan of them."""
    are_the_same = True
    for workload, table in results:
        scan = partial(checksum, hudi, table, "read_optimized")
        expected, found = checksum_file(workload).read_text(), scan()
        are_the_same &= found == expected
        verdict = "as in the original" if found == expected else f"BUT THE ORIGINAL HAS {expected}"
        seconds = min(timeit.repeat(scan, number=1, repeat=SCANS))
        print(f"{workload.name}, {table.name}: {found}, {verdict}. Spark scans it in {seconds:.1f} s", flush=True)
    return are_the_same
