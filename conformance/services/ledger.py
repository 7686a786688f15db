"""A table that stock Hudi writes with its services off, beside a replay of those writes."""

import json
from pathlib import Path
from typing import Any

from conformance.cases.builder import MOR, TableBuilder
from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.hudi.table import HudiTable, Options
from conformance.rows import Row
from conformance.services.story import Stage

SCHEMA = "id string, region string, ts long, amount decimal(9,2), note string"
REGIONS = ("east", "west")
SERVICES_OFF = {"hoodie.table.services.enabled": "false"}
SHARED_LOCK = {
    "hoodie.write.concurrency.mode": "optimistic_concurrency_control",
    "hoodie.cleaner.policy.failed.writes": "LAZY",
    "hoodie.write.lock.provider": "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider",
}


class Ledger:
    """Row number n has the key `k000n`, and is in `east` if n is even."""

    def __init__(self, stage: Stage, kind: str = MOR, options: Options | None = None, name: str = "table") -> None:
        self.stage = stage
        self.builder = TableBuilder(stage.hudi, stage.folder / name)
        self.builder.define(kind, SCHEMA, options={"hoodie.index.type": "BLOOM", **SHARED_LOCK, **(options or {})})
        self.rows: dict[str, Row] = {}
        self.writes = 0
        self.lock = "filesystem"

    @property
    def table(self) -> HudiTable:
        return self.builder.table

    @property
    def path(self) -> Path:
        return self.table.path

    def write(self, operation: str, numbers: range | list[int], options: Options | None = None) -> None:
        self.writes += 1
        rows = [row_of(number, self.writes) for number in numbers]
        self.table.write(operation, self.builder.frame(rows), {**SERVICES_OFF, **(options or {})})
        for row in rows:
            if operation == "delete":
                self.rows.pop(row["id"], None)
            else:
                self.rows[row["id"]] = row

    def index_notes(self) -> None:
        """Builds the secondary index `by_note`, which needs a record index and a name in the catalog."""
        self.builder.name = f"{self.stage.folder.parent.name}_{self.stage.folder.name}".replace("-", "_")
        self.builder.register_in_catalog()
        self.builder.sql("index the notes", f"create index by_note on {self.builder.name} (note)")

    def serve(self, command: str, *arguments: str) -> Any:
        """Runs one of our commands, such as `clean` or `savepoint create`, and gives its JSON."""
        return json.loads(self.stage.laketender.succeed(self.arguments(command, *arguments)))

    def arguments(self, command: str, *arguments: str) -> list[str]:
        flags = ["--lock", self.lock, "--timezone", "UTC", "--json"]
        return [*command.split(), self.table.base_path, *arguments, *flags]

    def expect_replay(self) -> None:
        """Hudi reads the replay's rows with its metadata table and without, and so do we."""
        has_metadata = self.table.meta_client().getTableConfig().isMetadataTableAvailable()
        for enabled in {"false", str(has_metadata).lower()}:
            self.expect_rows(self.table.rows({"hoodie.metadata.enable": enabled}), f"Hudi (metadata: {enabled})")
        self.expect_rows(self.stage.laketender.read(self.table.base_path), "Laketender")

    def expect_lookup(self, column: str, values: list[Any]) -> None:
        """A filter finds its rows with data skipping on."""
        frame = self.table.frame({"hoodie.metadata.enable": "true", "hoodie.enable.data.skipping": "true"})
        wanted = {key: row for key, row in self.rows.items() if row[column] in values}
        expect(wanted, f"the replay has no row whose {column} is in {values}")
        self.expect_rows(to_rows(frame.where(frame[column].isin(values))), f"a filter on {column}", wanted)

    def expect_rows(self, found: list[Row], reader: str, expected: dict[str, Row] | None = None) -> None:
        wanted = self.rows if expected is None else expected
        actual = by_key(found, reader)
        wrong = differing(actual, wanted)
        for key in wrong:
            expect(False, f"{reader} has {len(wrong)} wrong rows, such as {actual.get(key)} for {wanted.get(key)}")


def by_key(found: list[Row], reader: str) -> dict[str, Row]:
    rows = {row["id"]: {name: row[name] for name in row if not name.startswith("_hoodie")} for row in found}
    expect(len(rows) == len(found), f"{reader} has {len(found) - len(rows)} doubled keys")
    return rows


def differing(actual: dict[str, Row], wanted: dict[str, Row]) -> list[str]:
    return sorted(key for key in actual.keys() | wanted.keys() if actual.get(key) != wanted.get(key))


def row_of(number: int, write: int) -> Row:
    return {
        "id": f"k{number:04}",
        "region": REGIONS[number % 2],
        "ts": write,
        "amount": f"{number * 37 % 1000}.{write % 100:02}",
        "note": f"write {write}",
    }
