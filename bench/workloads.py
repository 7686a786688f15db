"""What is timed, and what it must reach."""

from dataclasses import dataclass

from bench import rows, services
from bench.services import Service
from bench.tables import Backlog, Design, LongTimeline, OldFiles, SmallFiles

ROWS = 2_000_000
MEMORY_BYTES = 2**30
"""The default of `--memory`."""


@dataclass(frozen=True)
class Workload:
    name: str
    design: Design
    service: Service = services.COMPACTION
    times_cold: float | None = None
    times_warm: float | None = None
    """How many times faster than Spark. Spark is not timed without this."""
    growth: float | None = None
    """How many times longer than the `compaction` workload."""
    peak_bytes: int | None = None


MAIN = Workload("compaction", Backlog(ROWS), times_cold=6, times_warm=3.5, peak_bytes=1280 * 2**20)
WORKLOADS = [
    MAIN,
    Workload("clustering", SmallFiles(ROWS), services.CLUSTERING, 6, 3.5, peak_bytes=MAIN.peak_bytes),
    Workload("nested", Backlog(1_000_000, rows.nested), times_warm=2),
    Workload("wide", Backlog(200_000, rows.wide), times_warm=2),
    Workload("log-only", Backlog(1_000_000, has_base_files=False), times_warm=2),
    Workload("1000-groups", Backlog(200_000, partitions=100, buckets=10), times_warm=2),
    Workload("cleaning", OldFiles(), services.CLEANING, times_warm=1),
    Workload("archival", LongTimeline(), services.ARCHIVAL, times_warm=1),
    Workload("tenfold", Backlog(10 * ROWS, buckets=10), growth=12, peak_bytes=MEMORY_BYTES),
    Workload("tenfold-in-one", Backlog(10 * ROWS, partitions=1, buckets=1), growth=12, peak_bytes=MEMORY_BYTES),
]


def compaction_of(count: int) -> Workload:
    return Workload(f"orders-{count}", Backlog(count), times_warm=1)
