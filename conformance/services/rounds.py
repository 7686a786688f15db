"""Stock Hudi writes with its services off, round after round, and we run them all."""

from collections import Counter
from pathlib import Path

from conformance.cases.builder import COW, MOR
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

ROUNDS = 30
# Steady growth would put the last third of the rounds half as high again as the third before it.
SAWTOOTH = 1.15
ARCHIVES = {"archived", "history"}


@story()
def rounds_mor(stage: Stage) -> None:
    run_rounds(stage, MOR)


@story()
def rounds_cow(stage: Stage) -> None:
    run_rounds(stage, COW)


def run_rounds(stage: Stage, kind: str) -> None:
    ledger = Ledger(stage, kind, {"hoodie.metadata.index.column.stats.enable": "true"})
    sizes: list[dict[str, int]] = []
    served: Counter[str] = Counter()
    for first in range(0, ROUNDS, 10):
        with stage.step(f"Rounds {first + 1} to {first + 10} end with the rows of a replay"):
            for number in range(first, first + 10):
                write(ledger, number)
                served.update(serve(ledger, number))
                sizes.append(measure(ledger.path))
            ledger.expect_replay()
            ledger.expect_lookup("ts", [ledger.writes - 1, ledger.writes - 2])
    with stage.step("Each service had work"):
        idle = {"cluster", "clean", "archive", *(["compact"] if kind == MOR else [])} - served.keys()
        expect(not idle, f"{sorted(idle)} never did anything")
        expect(all(instant["state"] == "COMPLETED" for instant in ledger.table.instants()), "an instant is pending")
    with stage.step("The timeline, the metadata table and the file count have stopped growing"):
        third = ROUNDS // 3
        for what in sizes[0]:
            counts = [size[what] for size in sizes]
            expect(max(counts[-third:]) <= max(counts[:-third]) * SAWTOOTH, f"{what} by round: {counts}")


def write(ledger: Ledger, number: int) -> None:
    """Keys come and go within a fixed range, so new small file groups keep appearing while the table stays small."""
    keys = [(number * 7 + step * 5) % 120 for step in range(16)]
    ledger.write("delete" if number % 5 == 4 else "upsert", keys)


def serve(ledger: Ledger, number: int) -> list[str]:
    """Gives the commands that did something."""
    commands = [
        *([["compact"]] if number % 2 == 1 else []),
        *([["cluster", "--sort-by", "amount"]] if number % 3 == 2 else []),
        ["clean", "--keep-commits", "3"],
        ["archive", "--keep-min", "5", "--keep-max", "7"],
        *([["rollback"], ["metadata"]] if number % 5 == 0 else []),
    ]
    return [command[0] for command in commands if ledger.serve(*command)["status"] == "done"]


def measure(table: Path) -> dict[str, int]:
    """An archive is history, and is meant to grow."""
    files = [file.relative_to(table) for file in table.rglob("*") if file.is_file() and file.suffix != ".crc"]
    live = [file for file in files if not ARCHIVES & set(file.parts)]
    metadata = [file for file in live if file.is_relative_to(disk.METADATA_TABLE)]
    own = [file for file in live if file.parts[0] == ".hoodie"]
    return {
        "files of the timeline": len(own) - len(metadata),
        "files of the metadata table": len(metadata),
        "data files": len(live) - len(own),
    }
