"""What is timed, and what it must reach."""

from dataclasses import dataclass
from pathlib import Path

from bench import rows, services
from bench.services import Service
from bench.tables import Backlog, Design, LongTimeline, OldFiles, RecentUpdates, SmallFiles
from conformance.bundles import cache_folder

ROWS = 2_000_000
MEMORY_BYTES = 2**30
"""The default of `--memory`."""


@dataclass(frozen=True)
class Workload:
    name: str
    design: Design
    service: Service = services.COMPACTION
    times_warm: float | None = None
    """How many times faster than warm Spark. Spark is not timed without this."""
    growth: float | None = None
    """How many times longer than the `compaction` workload."""
    peak_bytes: int | None = None
    table_of: str | None = None
    """The workload whose table this one serves, if it has none of its own."""
    follows: "Workload | None" = None
    """The workload from whose table Laketender helps to make this one's, which is therefore written anew each time."""


def table_named(name: str) -> Path:
    return cache_folder() / "bench" / name


MAIN = Workload("compaction", Backlog(ROWS), times_warm=4.5, peak_bytes=512 * 2**20)
WORKLOADS = [
    MAIN,
    Workload("clustering", SmallFiles(ROWS), services.CLUSTERING, times_warm=4.5, peak_bytes=MEMORY_BYTES),
    Workload("unsorted", SmallFiles(ROWS), services.UNSORTED_CLUSTERING, times_warm=2, table_of="clustering"),
    Workload("recent", RecentUpdates(Backlog(ROWS), table_named(MAIN.name)), times_warm=10, follows=MAIN),
    Workload("snappy", Backlog(ROWS, codec="snappy"), times_warm=3.5),
    Workload("zstd", Backlog(ROWS, codec="zstd"), times_warm=3.5),
    Workload("nested", Backlog(1_000_000, rows.nested), times_warm=3.5),
    Workload("wide", Backlog(200_000, rows.wide), times_warm=3.5),
    Workload("log-only", Backlog(1_000_000, has_base_files=False), times_warm=2),
    Workload("1000-groups", Backlog(200_000, partitions=100, buckets=10), times_warm=2),
    Workload("cleaning", OldFiles(), services.CLEANING, times_warm=1),
    Workload("archival", LongTimeline(), services.ARCHIVAL, times_warm=1),
    Workload("tenfold", Backlog(10 * ROWS, buckets=10), growth=12, peak_bytes=MEMORY_BYTES),
    Workload("tenfold-in-one", Backlog(10 * ROWS, partitions=1, buckets=1), growth=12, peak_bytes=MEMORY_BYTES),
]


def compaction_of(count: int) -> Workload:
    return Workload(f"orders-{count}", Backlog(count), times_warm=1)
