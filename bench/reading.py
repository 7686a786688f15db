"""Times a preview and a grouped scan through the REST API, and measures what a filter skips after clustering."""

import shutil
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.measure import with_hudi
from bench.originals import original_of
from bench.services import SORT_BY
from bench.workloads import MAIN, WORKLOADS
from conformance.hudi.session import Hudi
from conformance.isolation import in_own_process
from conformance.product import Laketender
from conformance.service import running

NAME = "reading"
CLUSTERED = next(each for each in WORKLOADS if each.name == "clustering")
TABLES = [MAIN, CLUSTERED]
RUNS = 3
GROUPED = "SELECT status, count(*), CAST(sum(amount) AS STRING) FROM orders GROUP BY status ORDER BY status"
FILTERED = f"SELECT count(*), sum(quantity) FROM sorted WHERE {SORT_BY} BETWEEN 2400000 AND 2450000"
"""One percent of the column's values."""


def time_reading(laketender: Laketender, scratch: Path) -> bool:
    """Says whether the answers were right."""
    folder = scratch / NAME
    orders, unsorted = (shutil.copytree(original_of(each), folder / each.name) for each in TABLES)
    with running(laketender, folder) as service:
        table = service.call("POST", "/tables", {"path": str(orders), "name": "orders"})
        service.call("POST", "/tables", {"path": str(unsorted), "name": "sorted"})
        previews, _ = timed(lambda: service.call("GET", f"/tables/{table['id']}/rows"), 2 * RUNS)
        ours, grouped = timed(lambda: service.query(GROUPED)["rows"], RUNS)
        before = service.query(FILTERED)
        laketender.succeed([*CLUSTERED.service.arguments, str(unsorted), "--lock", "filesystem", "--timezone", "UTC"])
        after = service.query(FILTERED)
    theirs, expected = in_own_process(partial(with_hudi, partial(time_spark, orders), scratch))

    preview, files = statistics.median(previews[1:]), after["files"]
    share = files["bytesRead"] / (files["bytesRead"] + files["bytesSkipped"])
    print(f"\n{NAME}")
    for is_met, figure in (
        (
            preview < 1,
            f"a preview takes {preview:.2f} s, of at most 1; a new process's first takes {previews[0]:.2f} s",
        ),
        (ours[-1] < theirs[-1], f"a grouped scan takes {ours[-1]:.2f} s, and {theirs[-1]:.2f} s on a warm Spark"),
        (share <= 0.1, f"a filter reads {share:.1%} of the clustered table, of at most 10%: {after['ms']} ms"),
    ):
        print(f"  {'met   ' if is_met else 'MISSED'} {figure}")
    print(f"  Before clustering, that filter took {before['ms']} ms.")
    are_right = grouped == expected and after["rows"] == before["rows"]
    print("  The answers agree." if are_right else f"  THE ANSWERS DIFFER: {grouped}, {expected}, {before}, {after}")
    return bool(are_right)


def time_spark(path: Path, hudi: Hudi) -> tuple[list[float], Any]:
    hudi.spark.read.format("hudi").load(str(path)).createTempView("orders")
    return timed(lambda: [list(row) for row in hudi.spark.sql(GROUPED).collect()], RUNS)


def timed(work: Callable[[], Any], runs: int) -> tuple[list[float], Any]:
    """The seconds of each run, and the last one's result."""
    seconds = []
    for _ in range(runs):
        started = time.monotonic()
        result = work()
        seconds.append(time.monotonic() - started)
    return seconds, result
