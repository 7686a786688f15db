"""The tables that the other readers are given, by the name of their case."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.cases.export import unpack
from conformance.product import FIXTURES
from conformance.rows import Row, load_rows


@dataclass(frozen=True)
class StoredTable:
    fixture: Path
    as_version_5: bool = False

    @property
    def case(self) -> Any:
        return json.loads((self.fixture / "case.json").read_text(encoding="utf-8"))

    @property
    def rows(self) -> list[Row]:
        return load_rows(self.fixture / "expected.jsonl")

    @property
    def commands(self) -> list[str]:
        return ["compact", "cluster"] if self.case["type"] == MOR else ["cluster"]

    def flags_of(self, command: str) -> list[str]:
        index = self.case["writerOptions"].get("hoodie.index.type")
        return [
            *("--lock", "none", "--timezone", "UTC", "--engine", "native", "--json"),
            *(["--index", index] if index else []),
            *(["--force", "--sort-by", "id"] if command == "cluster" else []),
        ]

    def copy_to(self, folder: Path) -> Path:
        table = unpack(self.fixture / "table.tar.gz", folder)
        for file in table.rglob("hoodie.properties") if self.as_version_5 else []:
            replace_in(file, "hoodie.table.version=6", "hoodie.table.version=5")
        return table


def as_copy_on_write(table: Path) -> Path:
    """Returns a copy of a table that has no logs, with the other type in its properties."""
    copy = shutil.copytree(table, table.with_name("copy-on-write"))
    replace_in(copy / ".hoodie" / "hoodie.properties", MOR, COW)
    return copy


def replace_in(file: Path, old: str, new: str) -> None:
    file.write_text(file.read_text().replace(old, new))
    # Hadoop would find the old checksum.
    file.with_name(f".{file.name}.crc").unlink(missing_ok=True)


def stored_tables() -> dict[str, StoredTable]:
    """Leaves out the tables whose rows we refuse to read, since we rewrite none of their files."""
    cases = sorted([*FIXTURES.glob("*/case.json"), *FIXTURES.with_name("flink-tables").glob("*/case.json")])
    tables = {f"readers_{case.parent.name}": StoredTable(case.parent) for case in cases}
    for name in ("cow_small_files", "mor_backlog"):
        tables[f"readers_v5_{name}"] = StoredTable(FIXTURES / f"v6_{name}", as_version_5=True)
    return {name: table for name, table in tables.items() if "refused" not in table.case}


READER_CASES = stored_tables()
