"""Steps in which Laketender acts."""

import json
import os
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from conformance.checks import disk
from conformance.checks.comparison import expect_same_rows
from conformance.checks.failure import CheckFailed, expect
from conformance.checks.trial import Trial
from conformance.product import TIME_LIMIT_SECONDS, compact_arguments

REFUSED = 3
KILL_ATTEMPTS = 5


def we_read(trial: Trial) -> None:
    trial.expect_rows(trial.laketender.read(trial.path))


def we_read_as_hudi_does(trial: Trial) -> None:
    """Every column counts here, sequence numbers and file names too."""
    expect_same_rows(trial.laketender.read(trial.path), trial.table.rows(trial.read_options), trial.subject.schema)


def we_compact(trial: Trial, lock: str = "filesystem") -> None:
    had_logs = any(found["logFiles"] for found in trial.slices())
    format_before, commits_before = disk.format_of(trial.path), disk.completed(trial.path, "commit")
    json.loads(trial.laketender.succeed(compact_arguments(trial.path, trial.declared_index, lock)))
    expect_format(trial, format_before)
    commits = Counter(disk.completed(trial.path, "commit")) - Counter(commits_before)
    expect(bool(commits) == had_logs, f"{len(commits)} new commits on a table with{'' if had_logs else 'out'} logs")
    expect(max(commits.values(), default=1) == 1, "an instant was completed twice")
    pending = [i["time"] for i in trial.table.instants() if i["action"] == "compaction"]
    expect(not pending, f"compactions are still pending: {pending}")
    logs = [name for found in trial.slices() for name in found["logFiles"]]
    expect(not logs, f"Hudi still sees log files: {logs[:3]}")
    expect_no_leftovers(trial.path, list(commits))


def expect_format(trial: Trial, before: dict[str, object]) -> None:
    after = disk.format_of(trial.path)
    expect(after == before, f"the format changed from {before} to {after}")


def expect_no_leftovers(table: Path, instants: list[str]) -> None:
    versions = Counter(
        (file.parent, file.stem.split("_")[0], file.stem.split("_")[-1]) for file in disk.base_files(table)
    )
    doubled = [file_id for (_, file_id, _), count in versions.items() if count > 1]
    expect(not doubled, f"file groups have two base files of one instant: {doubled}")
    markers = [instant for instant in instants if (table / ".hoodie" / ".temp" / instant).exists()]
    expect(not markers, f"markers remain of {markers}")
    expect(not (table / ".hoodie" / "lock").exists(), "the lock is still held")


def we_refuse(command: str, word: str, trial: Trial) -> None:
    before = disk.fingerprint(trial.path)
    result = trial.laketender.run(compact_arguments(trial.path) if command == "compact" else [command, str(trial.path)])
    message = (result.stderr + result.stdout).replace(str(trial.path), "TABLE")
    expect(result.returncode == REFUSED, f"`{command}` exited with {result.returncode}: {message[-400:]}")
    expect(word in message, f"the refusal does not mention {word}: {message[-400:]}")
    expect(disk.fingerprint(trial.path) == before, "the table changed")


def we_are_killed(trial: Trial) -> None:
    """A small table can be compacted between two looks at its folder, so this may take more than one try."""
    for _ in range(KILL_ATTEMPTS):
        if kill_while_writing(trial):
            expire_heartbeats(trial.path)
            return
        shutil.rmtree(trial.path)
        shutil.copytree(trial.subject.original, trial.path)
    raise CheckFailed(f"in {KILL_ATTEMPTS} runs, no compaction was caught inflight with a marker and a data file")


def kill_while_writing(trial: Trial) -> bool:
    table = trial.path
    commits, files = disk.completed(table, "commit"), disk.base_files(table)

    def is_writing() -> bool:
        inflight = [file.name.split(".")[0] for file in disk.timeline_folder(table).glob("*.compaction.inflight")]
        try:
            marked = any(any((table / ".hoodie" / ".temp" / instant).rglob("*.marker.*")) for instant in inflight)
            return marked and disk.base_files(table) != files
        except FileNotFoundError:
            # The markers were removed under us: the compaction is over.
            return False

    command = trial.laketender.command(compact_arguments(table, trial.declared_index))
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and time.monotonic() < deadline and not is_writing():
            time.sleep(0.002)
        process.kill()
    return is_writing() and disk.completed(table, "commit") == commits


def expire_heartbeats(table: Path) -> None:
    """Stands in for the two minutes after which a silent attempt counts as dead."""
    long_ago = time.time() - 600
    for heartbeat in (table / ".hoodie" / ".heartbeat").glob("*"):
        os.utime(heartbeat, (long_ago, long_ago))
