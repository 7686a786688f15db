"""Wall time, CPU time and peak memory of a service, by Laketender or by Hudi."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from bench.tables import RELEASE
from bench.workloads import Workload
from conformance.bundles import bundle
from conformance.hudi.session import FULL_SPEED, Hudi, start_hudi
from conformance.hudi.table import HudiTable
from conformance.isolation import in_own_process
from conformance.product import Laketender

Result = TypeVar("Result")


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_rss_bytes: int


def time_laketender(laketender: Laketender, workload: Workload, table: Path) -> Measurement:
    """The whole command, from the start of Node to its exit, with the check of its output."""
    flags = [str(table), "--lock", "filesystem", "--timezone", "UTC", "--engine", "native", "--json"]
    command = laketender.command([*workload.service.arguments, *flags])
    with (table.parent / "progress.log").open("w+") as progress:
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=progress)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            progress.seek(0)
            sys.exit(f"Laketender exited with {process.returncode}: {progress.read()[-1000:]}")
    return Measurement(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def time_hudi(workload: Workload, tables: list[Path], scratch: Path) -> list[Measurement]:
    """Serves the tables in turn in one JVM. The first figure includes starting it; the peak is the JVM's so far."""
    return in_own_process(partial(time_in_this_process, workload, tables, scratch))


def time_in_this_process(workload: Workload, tables: list[Path], scratch: Path) -> list[Measurement]:
    launched = time.monotonic()

    def serve_all(hudi: Hudi) -> list[Measurement]:
        pid = hudi.jvm.java.lang.ProcessHandle.current().pid()
        measurements, started, cpu_before = [], launched, 0.0
        for table in tables:
            workload.service.run_hudi(HudiTable(hudi, table, workload.design.options))
            wall, cpu = time.monotonic() - started, cpu_seconds(pid)
            measurements.append(Measurement(wall, cpu - cpu_before, peak_rss_bytes(pid)))
            started, cpu_before = time.monotonic(), cpu
        return measurements

    return with_hudi(serve_all, scratch)


def with_hudi(work: Callable[[Hudi], Result], scratch: Path) -> Result:
    hudi = start_hudi(RELEASE, bundle(RELEASE), scratch, FULL_SPEED)
    try:
        return work(hudi)
    finally:
        hudi.stop()


def cpu_seconds(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = after_name[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_rss_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
