"""Stock Hudi and one of our commands take turns at the writers' lock."""

import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from conformance.checks.failure import expect
from conformance.hudi.files import TableFiles
from conformance.hudi.table import HudiTable, Options
from conformance.product import TIME_LIMIT_SECONDS
from conformance.servers.process import wait_until
from conformance.services.ledger import Ledger

PROVIDERS = "org.apache.hudi.client.transaction.lock."
RETRY_SOON = {
    "hoodie.write.lock.client.wait_time_ms_between_retry": "300",
    "hoodie.write.lock.client.num_retries": "1000",
}


@dataclass(frozen=True)
class Lock:
    flag: str
    """Our --lock."""
    options: Options
    """The writer's."""
    is_ours: Callable[[TableFiles], bool]
    waiting: str
    """Matches the top methods of a thread of Hudi's that has asked for the lock, and has not got it."""


FILE_LOCK = Lock(
    "filesystem",
    {"hoodie.write.lock.provider": PROVIDERS + "FileSystemBasedLockProvider"},
    lambda files: "laketender" in files.text(".hoodie/lock"),
    r"Thread\.sleep \S+(LockManager\.lock|RetryHelper\.start)",
)


def zookeeper_lock(servers: str, explicit: bool) -> Lock:
    provider = "ZookeeperBasedLockProvider" if explicit else "ZookeeperBasedImplicitBasePathLockProvider"
    path = {"base_path": "/hudi/locks", "lock_key": "trips"} if explicit else {}
    options = {f"hoodie.write.lock.zookeeper.{key}": value for key, value in {"url": servers, **path}.items()}
    return Lock(
        f"zookeeper://{servers}{'/hudi/locks/trips' if explicit else ''}",
        {"hoodie.write.lock.provider": PROVIDERS + provider, **options},
        lambda files: bool(files.names(".hoodie/.laketender/holders/*")),
        r"Object\.wait \S+LockInternals\.internalLockLoop",
    )


def share(ledger: Ledger, lock: Lock) -> None:
    ledger.lock = lock.flag
    ledger.table.options.update({**RETRY_SOON, **lock.options})


def take_turns(ledger: Ledger, lock: Lock) -> None:
    """Our compaction waits for Hudi, and is then frozen with the lock in hand while a writer asks for it."""
    stage, files = ledger.stage, TableFiles(ledger.table)
    log = stage.folder / "compact.log"
    with stage.step("We wait for Hudi's lock"), held_by_hudi(ledger.table):
        with log.open("wb") as output:
            ours = subprocess.Popen(stage.laketender.command(ledger.arguments("compact")), stdout=output, stderr=output)
        try:
            wait_until(lambda: ours.poll() is not None or "held by another writer" in log.read_text(), "our wait")
            time.sleep(1)
            expect(ours.poll() is None and not files.on_timeline("*.compaction.*"), f"we went on: {log.read_text()}")
            ours.send_signal(signal.SIGSTOP)
        except BaseException:
            ours.kill()
            raise
    with ours, ThreadPoolExecutor(1) as writer:
        try:
            with stage.step("A stock writer waits for our lock"):
                # A write that is under way as a compaction is planned would fail, so the plan comes first.
                freeze_when(ours, lambda: bool(files.on_timeline("*.compaction.requested")) and lock.is_ours(files))
                # On table version 6, a write within a second of the plan may not have seen it, and defers the run.
                time.sleep(1)
                before = files.on_timeline("*.deltacommit")
                write = start_waiting_write(ledger, lock, writer)
                time.sleep(1)
                expect(not write.done() and files.on_timeline("*.deltacommit") == before, "the writer went on")
                expect(lock.is_ours(files), "the writer took our lock")
            with stage.step("Both commit, and Hudi reads the rows of a replay"):
                ours.send_signal(signal.SIGCONT)
                expect(ours.wait(TIME_LIMIT_SECONDS) == 0, f"we failed: {log.read_text()}")
                write.result()
                expect(len(files.on_timeline("*.commit")) == 1, "our compaction is not on the timeline")
                ledger.expect_replay()
        finally:
            # After a failed step too, the writer must get the lock, or its thread would not end.
            ours.send_signal(signal.SIGCONT)


@contextmanager
def held_by_hudi(table: HudiTable) -> Iterator[None]:
    """By the class through which a write client locks, with the writer's options."""
    classes, storage = table.hudi.classes, table.meta_client().getStorage()
    config = classes.config.HoodieWriteConfig.newBuilder().withPath(table.base_path).withProps(table.options).build()
    manager = classes.client.transaction.lock.LockManager(
        config, storage.getFileSystem() if table.hudi.table_version == 6 else storage
    )
    manager.lock()
    try:
        yield
    finally:
        manager.unlock()
        manager.close()


def freeze_when(process: subprocess.Popen[bytes], condition: Callable[[], bool]) -> None:
    """The process runs only in short bursts, so that it cannot pass the moment unseen."""
    while True:
        process.send_signal(signal.SIGCONT)
        time.sleep(0.04)
        process.send_signal(signal.SIGSTOP)
        expect(process.poll() is None, f"we ended with {process.returncode} before we were seen with the lock")
        if condition():
            # A request that it had sent can still take effect.
            time.sleep(0.5)
            if condition():
                return


def start_waiting_write(ledger: Ledger, lock: Lock, writer: ThreadPoolExecutor) -> Future[None]:
    jvm = ledger.stage.hudi.jvm
    # PySpark gives each of Python's threads one of the JVM's.
    thread: Any = writer.submit(lambda: jvm.Thread.currentThread()).result()
    write = writer.submit(ledger.write, "upsert", range(8, 14))

    def is_waiting() -> bool:
        top = " ".join(
            frame.getClassName() + "." + frame.getMethodName() for frame in islice(thread.getStackTrace(), 3)
        )
        return re.search(lock.waiting, top) is not None

    wait_until(lambda: write.done() or is_waiting(), "the writer to ask for the lock")
    return write
