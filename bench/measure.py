"""Wall time, CPU time and peak memory of a compaction, by Laketender or by Hudi."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bench.table import OPTIONS, RELEASE
from conformance.checks import disk
from conformance.hudi.session import FULL_SPEED, start_hudi
from conformance.hudi.table import HudiTable
from conformance.product import Laketender, compact_arguments


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_rss_bytes: int
    output_bytes: int


def time_laketender(laketender: Laketender, table: Path) -> Measurement:
    """The whole command, from the start of Node to its exit, with the check of its output."""
    started = time.monotonic()
    process = subprocess.Popen(laketender.command(compact_arguments(table)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.monotonic() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"laketender compact exited with {process.returncode}")
    return Measurement(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, compacted_bytes(table))


def time_hudi(bundle: Path, scratch: Path, tables: list[Path]) -> list[Measurement]:
    """Compacts the tables in turn in one JVM. The first figure includes starting it; the peak is the JVM's so far."""
    started, cpu_before = time.monotonic(), 0.0
    hudi = start_hudi(RELEASE, bundle, scratch, FULL_SPEED)
    try:
        pid = hudi.jvm.java.lang.ProcessHandle.current().pid()
        measurements = []
        for table in tables:
            HudiTable(hudi, table, OPTIONS).compact()
            wall, cpu = time.monotonic() - started, cpu_seconds(pid)
            measurements.append(Measurement(wall, cpu - cpu_before, peak_rss_bytes(pid), compacted_bytes(table)))
            started, cpu_before = time.monotonic(), cpu
        return measurements
    finally:
        hudi.stop()


def compacted_bytes(table: Path) -> int:
    # The bulk insert that made the table is a `commit` too.
    newest = max(disk.completed(table, "commit"))
    if newest < max(disk.completed(table, "deltacommit")):
        sys.exit(f"{table} was not compacted")
    return sum(file.stat().st_size for file in disk.base_files(table) if file.stem.split("_")[-1] == newest)


def cpu_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_rss_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
