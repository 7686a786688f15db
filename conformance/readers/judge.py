"""Has the other readers read each test table after our compaction, and after our clustering."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from conformance.checks.serving import REFUSED
from conformance.checks.steps import Outcome
from conformance.isolation import in_own_process
from conformance.judge import conclude
from conformance.product import Laketender
from conformance.readers.hudis_result import serve_with_hudi
from conformance.readers.process import READERS, Readers, start_readers
from conformance.readers.tables import READER_CASES, StoredTable, as_copy_on_write


@dataclass(frozen=True)
class Reading:
    reader: str
    after: str
    """The command that has run last."""
    as_copy_on_write: bool = False

    @property
    def step(self) -> str:
        return f"{self.reader} reads{' as copy-on-write' if self.as_copy_on_write else ''} after we {self.after}"


@dataclass
class Case:
    name: str
    stored: StoredTable
    folder: Path
    readers: Readers
    seconds: float = 0
    outcomes: list[Outcome] = field(default_factory=list)
    disputed: dict[Reading, str] = field(default_factory=dict)
    """The faults that are ours unless the reader has one on Hudi's own result too."""

    def fault_of(self, reading: Reading, table: Path) -> str | None:
        path = as_copy_on_write(table) if reading.as_copy_on_write else table
        return self.readers.fault_of(reading.reader, path, self.stored.rows)


def judge_with_readers(names: list[str], laketender: Laketender, scratch: Path) -> Counter[str]:
    verdicts: Counter[str] = Counter()
    waiting: dict[str, list[Case]] = {}
    with start_readers(scratch / "readers.log") as readers:
        for name in names:
            case = Case(name, READER_CASES[name], scratch / name, readers)
            serve_and_read(case, laketender)
            if case.disputed:
                waiting.setdefault(case.stored.case["release"], []).append(case)
            else:
                verdicts += conclude(name, case.outcomes, case.seconds, case.folder)
        for release, cases in waiting.items():
            settle_disputes(release, cases, scratch)
            for case in cases:
                verdicts += conclude(case.name, case.outcomes, case.seconds, case.folder)
    return verdicts


def serve_and_read(case: Case, laketender: Laketender) -> None:
    started = time.monotonic()
    original, served = (case.stored.copy_to(case.folder / name) for name in ("original", "served"))
    for command in case.stored.commands:
        result = laketender.run([command, str(served), *case.stored.flags_of(command)])
        if result.returncode == REFUSED:
            case.outcomes.append(Outcome(f"we {command}", "skipped", result.stderr.strip()[-300:]))
        elif result.returncode != 0:
            case.outcomes.append(Outcome(f"we {command}", "failed", result.stderr.strip()[-600:]))
        elif json.loads(result.stdout)["receipts"]:
            for reading in readings_after(command, case.stored):
                judge_reading(case, reading, original, served)
    case.seconds = time.monotonic() - started


def readings_after(command: str, stored: StoredTable) -> list[Reading]:
    """Daft reads only copy-on-write tables up to version 6, and a compacted table can be changed into one."""
    can_change = command == "compact" and stored.case["tableVersion"] == 6
    return [*(Reading(reader, command) for reader in READERS), *([Reading("Daft", command, True)] * can_change)]


def judge_reading(case: Case, reading: Reading, original: Path, served: Path) -> None:
    if (fault := case.fault_of(reading, served)) is None:
        case.outcomes.append(Outcome(reading.step, "passed"))
    elif not reading.as_copy_on_write and (before := case.fault_of(reading, original)):
        later = "" if fault == before else f"; afterwards: {fault}"
        case.outcomes.append(Outcome(reading.step, "skipped", f"on the untouched table: {before}{later}"))
    else:
        case.disputed[reading] = fault


def settle_disputes(release: str, cases: list[Case], scratch: Path) -> None:
    copies = {
        (case.name, command): (case.stored, command, case.stored.copy_to(case.folder / f"hudi-{command}"))
        for case in cases
        for command in {reading.after for reading in case.disputed}
    }
    failures = in_own_process(partial(serve_with_hudi, release, list(copies.values()), scratch))
    for case in cases:
        for reading, fault in case.disputed.items():
            copy = copies[case.name, reading.after][2]
            if copy in failures:
                case.outcomes.append(Outcome(reading.step, "failed", f"{fault}; Hudi gave no result: {failures[copy]}"))
                continue
            theirs = case.fault_of(reading, copy)
            ours = "" if fault == theirs else f"; on ours: {fault}"
            case.outcomes.append(
                Outcome(reading.step, "skipped", f"on Hudi's own result: {theirs}{ours}")
                if theirs
                else Outcome(reading.step, "failed", fault)
            )
