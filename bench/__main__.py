"""Compacts one large table with Laketender and with Hudi on Spark, and compares time, memory and rows."""

import argparse
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import Measurement, time_hudi, time_laketender
from bench.table import RELEASE, prepare
from bench.verify import checksums
from conformance.bundles import bundle, cache_folder
from conformance.isolation import in_own_process
from conformance.product import Laketender

SPARK_RUNS = 3


def main() -> int:
    arguments = parse_arguments()
    jar, original = bundle(RELEASE), cache_folder() / "bench" / f"orders-{arguments.rows}"
    with tempfile.TemporaryDirectory(prefix="laketender-") as folder:
        scratch = Path(folder)
        if not original.exists():
            progress(f"Hudi {RELEASE} writes the table")
            in_own_process(partial(prepare, jar, scratch, original, arguments.rows))
        if arguments.prepare:
            print(original)
            return 0

        progress(f"Laketender compacts (load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)")
        ours = shutil.copytree(original, scratch / "laketender")
        timings = {"Laketender": time_laketender(Laketender(arguments.laketender.resolve()), ours)}
        queries = {"the original": (original, "snapshot"), "Laketender's": (ours, "read_optimized")}
        if not arguments.only_ours:
            progress(f"Hudi compacts {SPARK_RUNS} copies")
            theirs = [shutil.copytree(original, scratch / f"hudi-{run}") for run in range(SPARK_RUNS)]
            runs = in_own_process(partial(time_hudi, jar, scratch, theirs))
            timings |= {f"Hudi {RELEASE}, cold": runs[0], f"Hudi {RELEASE}, warm": runs[-1]}
            queries["Hudi's"] = (theirs[-1], "read_optimized")
        print_timings(timings)

        progress("Hudi compares the rows")
        return report_rows(in_own_process(partial(checksums, jar, scratch, queries)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="npm run bench --", description=__doc__)
    parser.add_argument("--prepare", action="store_true", help="only write the table, and print its path")
    parser.add_argument("--only-ours", action="store_true", help="do not time Spark; Hudi still checks our rows")
    parser.add_argument("--rows", type=int, default=2_000_000, help="rows of the table (default: %(default)s)")
    parser.add_argument(
        "--laketender", type=Path, default=Laketender().script, metavar="SCRIPT", help="another build's laketender.js"
    )
    arguments = parser.parse_args()
    if arguments.rows < 10_000:
        parser.error("--rows must be at least 10000, so that every write reaches every file group")
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU time and memory from /proc, so it needs Linux")
    return arguments


def print_timings(timings: dict[str, Measurement]) -> None:
    print(f"{'':<18}{'wall':>9}{'CPU':>10}{'peak RSS':>12}{'output':>12}")
    for name, taken in timings.items():
        print(
            f"{name:<18}{taken.wall_seconds:>7.1f} s{taken.cpu_seconds:>8.1f} s"
            f"{taken.peak_rss_bytes / 2**20:>8.0f} MiB{taken.output_bytes / 2**20:>8.1f} MiB",
            flush=True,
        )


def report_rows(found: dict[str, tuple[int, int]]) -> int:
    same = len(set(found.values())) == 1
    for name, (count, checksum) in found.items():
        print(f"{count:,} rows with checksum {checksum % 2**64:016x} in {name}")
    print("The rows are the same." if same else "THE ROWS DIFFER.")
    return 0 if same else 1


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
