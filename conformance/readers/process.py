"""Installs hudi-rs and Daft in an environment of their own, and asks them for a table's rows."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pyspark.sql import types

from conformance.bundles import cache_folder
from conformance.checks.comparison import expect_same_rows
from conformance.checks.failure import CheckFailed
from conformance.rows import META_COLUMNS, OPERATION, Row, parse_rows, without

READERS = ("hudi-rs", "Daft")
REQUIREMENTS = Path(__file__).parent.parent / "requirements-readers.txt"
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "SCARF_NO_ANALYTICS": "1",
    "DAFT_ANALYTICS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@dataclass(frozen=True)
class Readers:
    requests: IO[str]
    answers: IO[str]

    def fault_of(self, reader: str, table: Path, expected: list[Row]) -> str | None:
        """Says how the reader fails on the table, or how its rows differ. Returns None if they are right."""
        print(json.dumps([reader, str(table)]), file=self.requests, flush=True)
        line = self.answers.readline()
        if not line:
            sys.exit(f"{reader} died on {table}.")
        answer = json.loads(line)
        if "error" in answer:
            return str(answer["error"])
        # hudi-rs leaves out the operation, and the rows of Flink's tables are stored without meta columns.
        expected = without(expected, OPERATION)
        unknown = [name for name in META_COLUMNS if not expected or name not in expected[0]]
        schema = types.StructType.fromJson(answer["schema"])
        try:
            expect_same_rows(without_zones(without(answer["rows"], *unknown)), without_zones(expected), schema)
        except CheckFailed as failure:
            return str(failure)
        return None


def without_zones(rows: list[Row]) -> list[Row]:
    """Arrow gives an INT96 timestamp no zone, so times are compared by their digits."""
    return parse_rows(re.sub(r'(:\d\d\.\d{6})Z"', r'\1"', "\n".join(map(json.dumps, rows))))


@contextmanager
def start_readers(log: Path) -> Iterator[Readers]:
    command = [str(install()), "-I", str(Path(__file__).with_name("serve.py"))]
    variables = {**os.environ, **OFFLINE, "DAFT_PROGRESS_BAR": "0", "DAFT_RUNNER": "native", "TZ": "UTC"}
    pipe = subprocess.PIPE
    with (
        log.open("a") as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=variables, text=True) as process,
    ):
        assert process.stdin and process.stdout
        yield Readers(process.stdin, process.stdout)


def install() -> Path:
    """Returns the environment's interpreter."""
    venv = cache_folder() / "readers-venv"
    python, installed, wanted = venv / "bin" / "python", venv / REQUIREMENTS.name, REQUIREMENTS.read_text()
    if not (installed.exists() and installed.read_text() == wanted):
        print(f"Installing {', '.join(wanted.split())} into {venv}", file=sys.stderr, flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", str(venv)], check=True)
        subprocess.run([str(python), "-m", "pip", "install", "--quiet", "-r", str(REQUIREMENTS)], check=True)
        installed.write_text(wanted)
    return python
