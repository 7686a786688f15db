"""Prints a workload's figures beside its targets, and draws the chart of the docs."""

from dataclasses import dataclass
from pathlib import Path

from bench.measure import Measurement
from bench.workloads import Workload

MIB = 2**20
MOST_OUTPUT = 1.05


@dataclass(frozen=True)
class Run:
    taken: Measurement
    output_bytes: int


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    ours: Run
    cold: Run | None
    warm: Run | None

    @property
    def runs(self) -> dict[str, Run]:
        runs = {"Laketender": self.ours, "Spark, warm": self.warm, "Spark, cold": self.cold}
        return {name: run for name, run in runs.items() if run}


def print_comparison(found: Comparison, main_seconds: float | None) -> None:
    """`main_seconds` is our time for the `compaction` workload, if it ran."""
    print(f"\n{found.workload.name:<18}{'wall':>10}{'CPU':>10}{'peak RSS':>12}{'output':>12}")
    for name, run in found.runs.items():
        print(
            f"  {name:<16}{run.taken.wall_seconds:>8.2f} s{run.taken.cpu_seconds:>8.1f} s"
            f"{run.taken.peak_rss_bytes / MIB:>8.0f} MiB{run.output_bytes / MIB:>8.1f} MiB"
        )
    for is_met, figure in verdicts(found, main_seconds):
        print(f"  {'met   ' if is_met else 'MISSED'} {figure}", flush=True)


def verdicts(found: Comparison, main_seconds: float | None) -> list[tuple[bool, str]]:
    workload, ours, said = found.workload, found.ours.taken, []
    if found.warm and (target := workload.times_warm):
        times = found.warm.taken.wall_seconds / ours.wall_seconds
        said.append((times >= target, f"{times:.2f} times as fast as warm Spark, of at least {target}"))
    if found.warm and found.warm.output_bytes:
        size = found.ours.output_bytes / found.warm.output_bytes
        said.append((size <= MOST_OUTPUT, f"{size:.1%} of the size of Hudi's files, of at most {MOST_OUTPUT:.0%}"))
    if workload.growth and main_seconds:
        growth = ours.wall_seconds / main_seconds
        said.append((growth <= workload.growth, f"{growth:.1f} times as long, of at most {workload.growth}"))
    if limit := workload.peak_bytes:
        said.append((ours.peak_rss_bytes <= limit, f"{ours.peak_rss_bytes / MIB:.0f} MiB, of at most {limit // MIB}"))
    return said


COLOURS = {"Laketender": "#0d9488", "Spark, warm": "#94a3b8", "Spark, cold": "#cbd5e1"}
BAR, LEFT, LONGEST = 16, 110, 520


def draw_chart(comparisons: list[Comparison], file: Path) -> None:
    """Bars of wall time, each workload on a scale of its own."""
    parts, y = [], 40
    for position, (name, colour) in enumerate(COLOURS.items()):
        x = LEFT + position * 120
        parts.append(f'<rect x="{x}" y="12" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 18}" y="22">{name}</text>')
    for found in (each for each in comparisons if each.warm):
        slowest = max(run.taken.wall_seconds for run in found.runs.values())
        parts.append(f'<text x="{LEFT - 10}" y="{y + 28}" text-anchor="end">{found.workload.name}</text>')
        for name, run in found.runs.items():
            width = round(LONGEST * run.taken.wall_seconds / slowest)
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 2}" fill="{COLOURS[name]}"/>')
            parts.append(f'<text x="{LEFT + width + 6}" y="{y + 11}">{run.taken.wall_seconds:.1f} s</text>')
            y += BAR
        y += 12
    size = f'width="{LEFT + LONGEST + 70}" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#0f172a">'
    file.write_text("\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"]))
