"""The order of the steps, and the rule that tells our faults from Hudi's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from conformance.checks import reading, serving, writing
from conformance.checks.failure import CheckFailed, NotApplicable
from conformance.checks.trial import Trial
from conformance.hudi.session import root_cause

Action = Callable[[Trial], None]
STEP_ERRORS = (CheckFailed, Py4JJavaError, PySparkException)


@dataclass(frozen=True)
class Step:
    name: str
    run: Action
    ours: bool = False
    """A fault here is never put down to Hudi."""
    changes_table: bool = False
    """Later steps depend on it."""
    stand_in: Action | None = None
    """What Hudi does in our place on the untouched copy."""


@dataclass(frozen=True)
class Outcome:
    step: str
    verdict: Literal["passed", "failed", "skipped"]
    reason: str = ""


def hudi_compacts_instead(trial: Trial) -> None:
    trial.table.compact()


WE_READ = Step("we read", serving.we_read, ours=True)
WE_COMPACT = Step("we compact", serving.we_compact, ours=True, changes_table=True, stand_in=hudi_compacts_instead)
HUDI_READS = Step("Hudi reads", reading.hudi_reads)
HUDI_READS_BASE_FILES = Step("Hudi reads base files alone", reading.hudi_reads_base_files)
HUDI_SKIPS_DATA = Step("Hudi skips data", reading.hudi_skips_data)
HUDI_UPSERTS = Step("Hudi upserts", writing.hudi_upserts, changes_table=True)

SERVE = [
    WE_COMPACT,
    HUDI_READS,
    Step("Hudi reads without the metadata table", reading.hudi_reads_without_metadata_table),
    HUDI_READS_BASE_FILES,
    HUDI_SKIPS_DATA,
    Step("Hudi folds an insert into our file", writing.hudi_folds_an_insert),
    HUDI_UPSERTS,
    Step("Hudi skips data after its upsert", reading.hudi_skips_data_by_index),
    Step("Hudi compacts", writing.hudi_compacts, changes_table=True),
    Step("Hudi compacts the metadata table", writing.hudi_compacts_metadata_table, changes_table=True),
    Step("Hudi upserts again", writing.hudi_upserts_again, changes_table=True),
    Step("we read as Hudi does", serving.we_read_as_hudi_does, ours=True),
    Step("we compact again", partial(serving.we_compact, lock="none"), True, True, hudi_compacts_instead),
    Step("Hudi reads our second compaction", reading.hudi_reads_base_files),
]

KILL = [
    Step("we are killed while compacting", serving.we_are_killed, ours=True, changes_table=True),
    Step("Hudi reads after the crash", reading.hudi_reads),
    Step("we read after the crash", serving.we_read, ours=True),
]
CRASH = [*KILL, *SERVE]
BRIEF_CRASH = [*KILL, WE_COMPACT, HUDI_READS, HUDI_READS_BASE_FILES, HUDI_SKIPS_DATA, HUDI_UPSERTS]


def refusal(command: str, word: str) -> Step:
    return Step(f"we refuse to {command}", partial(serving.we_refuse, command, word), ours=True)


def run_steps(trial: Trial, steps: list[Step]) -> Iterator[Outcome]:
    control = Control(trial, steps)
    for position, step in enumerate(steps):
        try:
            step.run(trial)
        except NotApplicable:
            continue
        except STEP_ERRORS as error:
            reason = reason_of(error)
            if not step.ours and control.fails_alike(position, reason):
                yield Outcome(step.name, "skipped", f"Hudi does the same to an untouched copy: {reason}")
            else:
                yield Outcome(step.name, "failed", reason)
            if step.changes_table:
                yield from (Outcome(later.name, "skipped", f"needs '{step.name}'") for later in steps[position + 1 :])
                return
        else:
            yield Outcome(step.name, "passed")


class Control:
    """The same steps on a copy that only Hudi touches. It runs only as far as a failure makes necessary."""

    def __init__(self, trial: Trial, steps: list[Step]) -> None:
        self.trial, self.steps = trial, steps
        self.copy: Trial | None = None
        self.position = 0

    def fails_alike(self, position: int, reason: str) -> bool:
        trial = self.trial
        self.copy = self.copy or Trial.begin(trial.subject, trial.hudi, trial.laketender, "untouched")
        for step in self.steps[self.position : position]:
            if step.changes_table and (action := step.stand_in if step.ours else step.run):
                attempt(action, self.copy)
        self.position = position + 1
        its_reason = attempt(self.steps[position].run, self.copy)
        return its_reason is not None and signature(its_reason) == signature(reason)


def attempt(action: Action, trial: Trial) -> str | None:
    """Why it failed, if it did."""
    try:
        action(trial)
    except NotApplicable:
        return None
    except STEP_ERRORS as error:
        return reason_of(error)
    return None


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, CheckFailed) else root_cause(error)


def signature(reason: str) -> str:
    """A reason without the paths, instant times and object addresses that differ between two copies."""
    return re.sub(r"(file:)?/\S+/\S+|\d{17,20}|@[0-9a-f]+", "_", reason)
