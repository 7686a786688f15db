"""Hudi judges a test table that we have left in some state, and carries on with it."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from conformance.checks import disk, reading, serving, writing
from conformance.checks.failure import expect
from conformance.checks.trial import Trial
from conformance.hudi.frames import to_frame
from conformance.judge import load_subject
from conformance.rows import FILE_NAME, SEQUENCE_NUMBER, without
from conformance.services.story import Stage


def judge(stage: Stage, fixture: str, path: Path, steps: list[str]) -> None:
    """The rows must be those that we read, which the caller has checked."""
    scratch = Path(mkdtemp(dir=stage.folder))
    subject, _ = load_subject(fixture, scratch)
    rows = without(stage.laketender.read(path), SEQUENCE_NUMBER, FILE_NAME)
    trial = Trial(subject, stage.hudi, stage.laketender, path, rows)
    for step in steps:
        STEPS[step](trial)
    shutil.rmtree(scratch)


def reads(trial: Trial) -> None:
    reading.hudi_reads(trial)
    reading.hudi_reads_without_metadata_table(trial)


def upserts(trial: Trial) -> None:
    writing.hudi_upserts(trial)
    serving.we_read(trial)


def rebuilds(trial: Trial) -> None:
    """Any write builds a missing metadata table."""
    trial.table.write("upsert", to_frame(trial.hudi.spark, [], trial.table.writer_schema()))
    expect("files" in disk.metadata_partitions(trial.path), "Hudi built no metadata table")


def takes_over(trial: Trial) -> None:
    """Runs the one pending plan with Hudi's own code. A clustering of ours has no plan to run, and is rolled back."""
    (plan,) = (instant for instant in trial.table.instants() if instant["state"] != "COMPLETED")
    if plan["action"] == "compaction":
        trial.table.compact({"hoodie.compact.inline.max.delta.commits": "1000"})
    else:
        with trial.table.write_client({}) as client:
            if plan["action"] == "clean":
                client.clean()
            else:
                client.rollback(plan["time"])
    states = [instant["state"] for instant in trial.table.instants() if instant["time"] == plan["time"]]
    expected = ["COMPLETED"] if plan["action"] in ("compaction", "clean") else []
    expect(states == expected, f"after Hudi's run, the {plan['action']} is {states}")


STEPS: dict[str, Callable[[Trial], None]] = {
    "reads": reads,
    "upserts": upserts,
    "rebuilds": rebuilds,
    "takes over": takes_over,
}
