"""Proof that the checks can fail: each of these spoils a table in a known way, and one step has to notice."""

import re
from dataclasses import dataclass

from conformance.checks import disk, steps
from conformance.checks.failure import expect
from conformance.checks.steps import Outcome, Step, run_steps
from conformance.checks.trial import Trial


@dataclass(frozen=True)
class Sabotage:
    fixture: str
    steps: list[Step]
    """The last one must fail, with rows that differ, and no other."""


def judge_sabotage(trial: Trial, sabotage: Sabotage) -> Outcome:
    *earlier, last = run_steps(trial, sabotage.steps)
    name = f"{sabotage.steps[-1].name}, and notices"
    if broken := next((outcome for outcome in earlier if outcome.verdict != "passed"), None):
        return Outcome(name, "failed", f"'{broken.step}' did not pass: {broken.reason}")
    if last.verdict == "failed" and " unexpected; " in last.reason:
        return Outcome(name, "passed")
    return Outcome(name, "failed", f"it ended as {last.verdict}, and not with rows that differ. {last.reason}")


def alter_logged_values(trial: Trial) -> None:
    """Log blocks have no checksum, so the compaction succeeds with the wrong text in the column `note`."""
    for log in trial.path.glob(".*.log.*"):
        log.write_bytes(log.read_bytes().replace(b"upsert", b"UPSERT"))


def clear_bloom_filters(trial: Trial) -> None:
    """Zeroes the bits in place, after the filter's header, so that the footer stays valid."""
    for found in trial.slices():
        file = trial.path / found["partition"] / found["baseFile"]
        cleared, count = re.subn(
            rb"(org\.apache\.hudi\.bloomfilter.{2,6}?/{5}[\w+/]{15})([\w+/]+)",
            lambda match: match[1] + b"A" * len(match[2]),
            file.read_bytes(),
            flags=re.DOTALL,
        )
        expect(count == 1, f"no bloom filter was found in {file.name}")
        file.write_bytes(cleared)
        file.with_name(f".{file.name}.crc").unlink(missing_ok=True)


def forget_the_metadata_commit(trial: Trial) -> None:
    instant = disk.completed(trial.path, "commit")[-1]
    for file in disk.timeline_folder(trial.path / disk.METADATA_TABLE).glob(f"{instant}*"):
        file.unlink()


def spoil(action: steps.Action) -> Step:
    return Step(action.__name__.replace("_", " "), action, ours=True, changes_table=True)


SABOTAGES = {
    "v6_selftest_wrong_values": Sabotage(
        "v6_mor_no_mdt", [spoil(alter_logged_values), steps.WE_COMPACT, steps.HUDI_READS]
    ),
    "v6_selftest_bloom_filter": Sabotage(
        "v6_mor_no_mdt", [steps.WE_COMPACT, spoil(clear_bloom_filters), steps.HUDI_UPSERTS]
    ),
    "v6_selftest_stale_metadata": Sabotage(
        "v6_mor_partial_update", [steps.WE_COMPACT, spoil(forget_the_metadata_commit), steps.HUDI_READS_BASE_FILES]
    ),
}
