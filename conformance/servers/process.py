"""A server's process, from its first connection to its end."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.checks.failure import expect
from conformance.product import TIME_LIMIT_SECONDS


@contextmanager
def running(command: list[str], port: int, folder: Path, env: dict[str, str] | None = None) -> Iterator[None]:
    log = folder / "server.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output) as server,
    ):
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), f"{command[0]} to listen")
            expect(server.poll() is None, f"{command[0]} ended at once: see {log}")
            yield
        finally:
            server.kill()


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    while not condition():
        expect(time.monotonic() < deadline, f"waited {TIME_LIMIT_SECONDS} s for {what}")
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
