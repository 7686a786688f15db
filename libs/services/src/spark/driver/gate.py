"""Splits a call that does its work and commits it, as Hudi's clustering and cleaning do, at its commit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

POLL_SECONDS = 0.1


class Gate:
    """Hudi takes its lock just before it commits. That lock lives in this JVM, and we hold it until `open`."""

    def __init__(self, lock: Any, call: Callable[[], object]) -> None:
        """Returns once `call` waits for `lock`, a ReentrantReadWriteLock, or has ended."""
        self._lock = lock
        lock.writeLock().lock()
        self._outcome = ThreadPoolExecutor(1).submit(call)
        while not lock.hasQueuedThreads():
            if wait([self._outcome], POLL_SECONDS).done:
                self._outcome.result()
                return

    def open(self) -> None:
        self._lock.writeLock().unlock()
        self._outcome.result()
