"""Serves tables that Hudi wrote with Laketender and with Hudi on Spark, and compares time, memory and rows."""

import argparse
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench import derived, reading, stream
from bench.measure import Measurement, time_hudi, time_laketender, with_hudi
from bench.originals import checksum_file, have_the_same_rows, original_of, write_original
from bench.report import Comparison, Run, draw_chart, print_comparison
from bench.services import new_files
from bench.tables import RELEASE
from bench.workloads import MAIN, WORKLOADS, Workload, compaction_of
from conformance.isolation import in_own_process
from conformance.product import Laketender

SPARK_RUNS = 3


def main() -> int:
    arguments = parse_arguments()
    chosen = [each for each in WORKLOADS if not arguments.workloads or each.name in arguments.workloads]
    workloads = [compaction_of(arguments.rows)] if arguments.rows else chosen
    reads, derives, streams = (
        not arguments.rows and (not arguments.workloads or name in arguments.workloads)
        for name in (reading.NAME, derived.NAME, stream.NAME)
    )
    further = [*(reading.TABLES if reads else []), *(derived.TABLES if derives else [])]
    with tempfile.TemporaryDirectory(prefix="laketender-") as folder:
        scratch = Path(folder)
        sources = [each.follows for each in workloads if each.follows]
        for workload in [*sources, *workloads, *further, *(stream.TABLES if streams else [])]:
            if workload.follows or not checksum_file(workload).exists():
                progress(f"Hudi {RELEASE} writes the table of {workload.name}")
                in_own_process(partial(with_hudi, partial(write_original, workload), scratch))
        if arguments.prepare:
            print(*map(original_of, workloads), sep="\n")
            return 0

        progress(f"The load average is {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        comparisons: list[Comparison] = []
        results: list[tuple[Workload, Path]] = []
        for workload in workloads:
            found, tables = compare(workload, scratch / workload.name, arguments)
            comparisons.append(found)
            results += [(workload, table) for table in tables]
            first = comparisons[0]
            print_comparison(found, first.ours.taken.wall_seconds if first.workload is MAIN else None)
        if arguments.chart:
            draw_chart(comparisons, arguments.chart)
        if reads and not reading.time_reading(Laketender(arguments.laketender.resolve()), scratch):
            return 1
        if derives and not derived.time_derived(Laketender(arguments.laketender.resolve()), scratch):
            return 1
        if streams and not stream.time_stream(Laketender(arguments.laketender.resolve()), scratch):
            return 1
        if not results:
            return 0
        progress("\nHudi compares the rows")
        return 0 if in_own_process(partial(with_hudi, partial(have_the_same_rows, results), scratch)) else 1


def compare(workload: Workload, folder: Path, arguments: argparse.Namespace) -> tuple[Comparison, list[Path]]:
    """Also gives the tables whose rows are to be checked."""
    original = original_of(workload)

    def copies(*names: str) -> list[Path]:
        made = [shutil.copytree(original, folder / name) for name in names]
        os.sync()
        return made

    def run_of(taken: Measurement, table: Path) -> Run:
        return Run(taken, sum(file.stat().st_size for file in new_files(original, table)))

    (ours,) = copies("laketender")
    our_run = run_of(time_laketender(Laketender(arguments.laketender.resolve()), workload, ours), ours)
    if (done := workload.service.work_done(original, ours)) == 0:
        sys.exit(f"{workload.name}: Laketender did nothing")
    if arguments.only_ours or not workload.times_warm:
        return Comparison(workload, our_run, None, None), [ours]

    theirs = copies(*(f"hudi-{run + 1}" for run in range(SPARK_RUNS)))
    runs = list(map(run_of, time_hudi(workload, theirs, folder), theirs))
    for table in theirs:
        if (other := workload.service.work_done(original, table)) != done:
            sys.exit(f"{workload.name}: Laketender served {done} files or instants, and Hudi {other}")
    for table in theirs[:-1]:
        shutil.rmtree(table)
    return Comparison(workload, our_run, runs[0], runs[-1]), [ours, theirs[-1]]


def parse_arguments() -> argparse.Namespace:
    names = [*(each.name for each in WORKLOADS), reading.NAME, derived.NAME, stream.NAME]
    parser = argparse.ArgumentParser(prog="npm run bench --", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"by default all: {', '.join(names)}")
    parser.add_argument("--prepare", action="store_true", help="only write the tables, and print their paths")
    parser.add_argument("--only-ours", action="store_true", help="do not time Spark; Hudi still checks our rows")
    parser.add_argument("--rows", type=int, help="only compact a table of so many rows")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the wall times as SVG")
    parser.add_argument(
        "--laketender", type=Path, default=Laketender().script, metavar="SCRIPT", help="another build's laketender.js"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in names]:
        parser.error(f"there is no workload {unknown[0]}. There are {', '.join(names)}")
    if arguments.rows is not None and (arguments.rows < 10_000 or arguments.workloads):
        parser.error("--rows takes no workload, and must be at least 10000, so that every file group gets logs")
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU time and memory from /proc, so it needs Linux")
    return arguments


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
