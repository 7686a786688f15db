"""A write that we roll back while it waits for the lock, and that then tries to commit."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance.checks import disk, failed_writes
from conformance.checks.failure import expect
from conformance.services.ledger import Ledger
from conformance.services.rollback import NATIVELY, all_indexes, expect_rolled_back, write_and_compact_metadata
from conformance.services.story import Stage, story

PATIENCE_SECONDS = 240
QUICK_RETRIES = {
    "hoodie.write.lock.client.wait_time_ms_between_retry": "200",
    "hoodie.write.lock.client.num_retries": "2000",
}


@story()
def late_commit(stage: Stage) -> None:
    ledger = Ledger(stage, options=all_indexes(stage))
    ledger.write("insert", range(10))
    with stage.step("Hudi's commit fails after our rollback"), ThreadPoolExecutor(1) as pool:
        writing = pool.submit(ledger.write, "upsert", [0, 1, 20, 21], QUICK_RETRIES)
        frozen = hold_before_commit(stage, ledger.path)
        failed_writes.set_heartbeat(ledger.path, frozen, expired=True)
        ledger.lock = "none"
        try:
            expect_rolled_back(ledger, [frozen])
        finally:
            ledger.lock = "filesystem"
            (ledger.path / ".hoodie" / "lock").unlink()
        expect(writing.exception(PATIENCE_SECONDS) is not None, "the write has committed")
    with stage.step("We take what it left out of the metadata table"):
        ledger.serve("rollback", *NATIVELY)
        left = [file.name for file in ledger.path.rglob(f"*{frozen}*") if not file.name.endswith(".crc")]
        expect(left == [], f"the write has left {left}")
        ledger.expect_replay()
    with stage.step("Hudi writes the same keys, and compacts the metadata table"):
        write_and_compact_metadata(ledger, [0, 1, 20, 21])


def hold_before_commit(stage: Stage, table: Path) -> str:
    """Takes the lock once a write has made its first marker, and waits until it stands at that lock. Gives its time."""
    deadline = time.monotonic() + PATIENCE_SECONDS

    def pause() -> None:
        expect(time.monotonic() < deadline, "the write did not reach its commit")
        time.sleep(0.02)

    while not (marked := list((table / ".hoodie" / ".temp").glob("[0-9]*"))):
        pause()
    (table / ".hoodie" / "lock").touch(exist_ok=False)
    threads = stage.hudi.jvm.java.lang.Thread
    while "LockManager.lock" not in str([str(frame) for s in threads.getAllStackTraces().values() for frame in s]):
        pause()
    expect(marked[0].name not in disk.completed(table, "deltacommit"), "the write got to the lock first")
    return marked[0].name
