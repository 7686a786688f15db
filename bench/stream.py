"""Times how long a compaction keeps a structured stream from the lock, on the table of the `compaction` workload."""

import os
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from threading import Event

from pyspark.sql import DataFrame, Window, functions

from bench import rows
from bench.derived import verdict
from bench.measure import with_hudi
from bench.originals import original_of
from bench.tables import KEYS, RELEASE, UPSERTS
from bench.workloads import MAIN, ROWS
from conformance.hudi.session import Hudi
from conformance.hudi.table import WRITE, HudiTable
from conformance.isolation import in_own_process
from conformance.live.stream import DELETED, FAILED_BATCH, properties_of, run_to_end
from conformance.product import Laketender
from conformance.service import running

NAME = "stream"
TABLES = [MAIN]
BATCHES = 12
TARGET_SECONDS = 3
Hold = tuple[float, float]


def time_stream(laketender: Laketender, scratch: Path) -> bool:
    """Says whether the rows were right, and no batch failed."""
    folder = scratch / NAME
    shutil.copytree(original_of(MAIN), folder / "orders")
    return in_own_process(partial(with_hudi, partial(run_stream, laketender, folder), folder))


def run_stream(laketender: Laketender, folder: Path, hudi: Hudi) -> bool:
    table = HudiTable(hudi, folder / "orders", KEYS | {WRITE + "table.type": "MERGE_ON_READ"})
    # Hudi 1.2.0 fails on its column stats if a JVM's first write is to this table.
    HudiTable(hudi, folder / "first", table.options).write("upsert", rows.generate(hudi, rows.orders, 100, 4, 0, 100))
    changes = write_batches(hudi, folder / "source")
    source = hudi.spark.readStream.schema(changes.schema).option("maxFilesPerTrigger", 1)
    with running(laketender, folder) as service, watching_lock(table.path) as holds:
        writer = {"engine": "spark-streaming", "timezone": "UTC"}
        entry = {"path": table.base_path, "lock": {"provider": "filesystem"}, "writer": writer, "profile": "olap"}
        route = f"/tables/{service.call('POST', '/tables', entry)['id']}"
        pasted = properties_of(hudi, service.call("GET", f"{route}/writer-settings")["text"])
        batches = run_to_end(source.parquet(str(folder / "source")), table, pasted)
        found = service.call("GET", "/jobs?service=compaction&state=succeeded")["items"]
        jobs = [service.call("GET", f"/jobs/{job['id']}") for job in found]

    delays = sorted(
        sum(end - start for start, end in holds if moment(job["startedAt"]) <= start <= moment(job["finishedAt"]))
        for job in jobs
    )
    groups = [group for job in jobs for plan in job["receipt"]["plans"] for group in plan["fileGroups"]]
    batch_seconds = statistics.median(each["durationMs"]["addBatch"] for each in batches) / 1000
    print(f"\n{NAME}: {len(batches)} batches of 1% of the rows, a fifth of them deletes, {batch_seconds:.1f} s each")
    print(f"  {len(jobs)} compactions kept {sum(group.get('returningKeys', 0) for group in groups):,} returning keys")
    median = statistics.median(delays)
    verdict(median < TARGET_SECONDS, f"a compaction holds the lock for {median:.1f} s, and at most {delays[-1]:.1f} s")
    failures = FAILED_BATCH.findall((folder / f"spark-{RELEASE}.log").read_text())
    expected, actual = checksum(replay(hudi, changes)), checksum(table.frame())
    print(f"  {len(failures)} batches failed. The table has {actual}, and the replay {expected}.")
    return not failures and actual == expected


def write_batches(hudi: Hudi, source: Path) -> DataFrame:
    """One file for each, dated in their order. Keys are drawn from all rows, so deleted ones come back."""
    source.mkdir()
    for batch in range(1, BATCHES + 1):
        drawn = rows.generate(hudi, rows.orders, ROWS, 4, UPSERTS + 1 + batch, 1)
        written = source.with_name("batch")
        marked = drawn.withColumn(DELETED, functions.expr(f"pmod(xxhash64(id, {batch}), 5) = 0"))
        marked.coalesce(1).write.parquet(str(written), mode="overwrite")
        os.utime(next(written.glob("*.parquet")).rename(source / f"{batch}.parquet"), (batch, batch))
    return hudi.spark.read.parquet(str(source))


def replay(hudi: Hudi, changes: DataFrame) -> DataFrame:
    before = HudiTable(hudi, original_of(MAIN), {}).frame().select("id", "ts", functions.lit(False).alias(DELETED))
    newest_first = Window.partitionBy("id").orderBy(functions.desc("ts"))
    versions = before.union(changes.select("id", "ts", DELETED))
    return versions.withColumn("place", functions.row_number().over(newest_first)).where(f"place = 1 and not {DELETED}")


def checksum(frame: DataFrame) -> str:
    """Each version of a key has a `ts` of its own."""
    ((count, total),) = frame.selectExpr("count(*)", "sum(cast(xxhash64(id, ts) as decimal(38)))").collect()
    return f"{count:,} rows with the checksum {total}"


@contextmanager
def watching_lock(table: Path) -> Iterator[list[Hold]]:
    """Collects the start and end of each hold of ours, to within 5 ms. A writer's lock file is empty."""
    holds: list[Hold] = []
    over = Event()

    def watch() -> None:
        since = None
        while not over.wait(0.005):
            try:
                is_ours = (table / ".hoodie" / "lock").stat().st_size > 0
            except FileNotFoundError:
                is_ours = False
            if is_ours and since is None:
                since = time.time()
            elif not is_ours and since is not None:
                holds.append((since, time.time()))
                since = None

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield holds
        finally:
            over.set()
        watching.result()


def moment(iso: str) -> float:
    return datetime.fromisoformat(iso.replace("Z", "+00:00")).timestamp()
