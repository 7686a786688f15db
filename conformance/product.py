"""Laketender, driven through its command line as a user would."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from conformance.checks.failure import CheckFailed
from conformance.rows import Row, parse_rows

CHECKOUT = Path(__file__).resolve().parent.parent
FIXTURES = CHECKOUT / "fixtures" / "tables"
TIME_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Laketender:
    script: Path = CHECKOUT / "bin" / "laketender.js"

    def read(self, table: Path | str, *flags: str) -> list[Row]:
        return parse_rows(self.succeed(["read", str(table), "--format", "jsonl", *flags]))

    def succeed(self, arguments: list[str]) -> str:
        result = self.run(arguments)
        if result.returncode != 0:
            raise CheckFailed(f"`{arguments[0]}` exited with {result.returncode}: {result.stderr.strip()[-600:]}")
        return result.stdout

    def run(self, arguments: list[str]) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                self.command(arguments), capture_output=True, encoding="utf-8", timeout=TIME_LIMIT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise CheckFailed(f"`{arguments[0]}` did not end within {TIME_LIMIT_SECONDS} s") from error

    def command(self, arguments: list[str]) -> list[str]:
        return [os.environ.get("LAKETENDER_NODE", "node"), str(self.script), *arguments]


def compact_arguments(table: Path, index: str | None = None, lock: str = "filesystem") -> list[str]:
    return [
        "compact",
        str(table),
        "--lock",
        lock,
        "--timezone",
        "UTC",
        "--json",
        *(["--index", index] if index else []),
    ]
