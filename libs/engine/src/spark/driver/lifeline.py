"""Ends the Spark application once Laketender has hung up, whether it cancelled the work or was killed."""

import os
import signal
import time
from pathlib import Path

LOCK_GRACE_SECONDS = 60
POLL_SECONDS = 0.1


def end_application(group: int, lock_file: Path | None) -> None:
    """Kills the process group that Laketender started, this process included.

    Another run may take the work over at once, so there is no orderly shutdown during which tasks could still
    write. The exception is Hudi's file lock, which nobody would ever free: Hudi gets the time to release it.
    """
    jvm = os.getppid()
    deadline = time.monotonic() + LOCK_GRACE_SECONDS
    try:
        while lock_file is not None and os.getpgid(jvm) == group and time.monotonic() < deadline:
            # A stopped JVM cannot take the lock between our look and its end.
            os.kill(jvm, signal.SIGSTOP)
            if not is_held_by_hudi(lock_file):
                break
            os.kill(jvm, signal.SIGCONT)
            time.sleep(POLL_SECONDS)
    finally:
        os.killpg(group, signal.SIGKILL)


def is_held_by_hudi(lock_file: Path) -> bool:
    """Hudi's lock file is empty, while Laketender's names its owner."""
    try:
        return lock_file.stat().st_size == 0
    except FileNotFoundError:
        return False
