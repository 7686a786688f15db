"""`laketender up`, called through its REST API."""

import json
import os
import re
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.checks.failure import CheckFailed
from conformance.product import TIME_LIMIT_SECONDS, Laketender

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Service:
    url: str
    token: str

    def call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"authorization": f"Bearer {self.token}", **({"content-type": "application/json"} if body else {})}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        try:
            with OPENER.open(request, timeout=TIME_LIMIT_SECONDS) as answer:
                return json.loads(answer.read() or "null")
        except urllib.error.HTTPError as error:
            raise CheckFailed(f"{method} {path} answered {error.code}: {error.read().decode()[:600]}") from error

    def query(self, sql: str) -> Any:
        return self.call("POST", "/query", {"sql": sql})

    def await_first(self, path: str) -> Any:
        """The first item of a list of jobs or exports, once it has succeeded."""
        deadline = time.monotonic() + TIME_LIMIT_SECONDS
        while (item := self.call("GET", path)["items"][0])["state"] != "succeeded":
            if item["state"] not in ("queued", "running") or time.monotonic() > deadline:
                raise CheckFailed(f"{path} has {item}")
            time.sleep(0.2)
        return item


@contextmanager
def running(laketender: Laketender, folder: Path) -> Iterator[Service]:
    """Its data and its log are in `folder`."""
    command = laketender.command(["up", "--port", "0", "--data-dir", str(folder / "data")])
    environment = {name: value for name, value in os.environ.items() if name != "LAKETENDER_ADMIN_TOKEN"}
    environment["LAKETENDER_CHECKUP_MINUTES"] = "0"
    with (
        (folder / "service.log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, encoding="utf-8", env=environment) as process,
    ):
        try:
            links = (re.search(r"Sign in: (\S+)/#token=(\S+)", line) for line in process.stdout or [])
            link = next(filter(None, links), None)
            if link is None:
                raise CheckFailed(f"`up` ended before it listened. See {log.name}")
            yield Service(link[1], link[2])
        finally:
            process.terminate()
