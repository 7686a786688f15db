"""Rows in the JSON form of expected.jsonl, and their files."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

KEY = "_hoodie_record_key"
PARTITION = "_hoodie_partition_path"
COMMIT_TIME = "_hoodie_commit_time"
SEQUENCE_NUMBER = "_hoodie_commit_seqno"
FILE_NAME = "_hoodie_file_name"
OPERATION = "_hoodie_operation"
META_COLUMNS = (COMMIT_TIME, SEQUENCE_NUMBER, KEY, PARTITION, FILE_NAME, OPERATION)


def without(rows: Iterable[Row], *columns: str) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in columns} for row in rows]


def parse_rows(text: str) -> list[Row]:
    # Not splitlines(): JSON leaves U+2028 and U+0085 unescaped inside strings.
    return [json.loads(line) for line in text.split("\n") if line]


def load_rows(file: Path) -> list[Row]:
    return parse_rows(file.read_text(encoding="utf-8"))


def format_rows(rows: Iterable[Row]) -> str:
    """Sorted JSON Lines, without the two meta columns that differ from one Spark run to the next."""
    lines = sorted(
        (row.get(PARTITION) or "", row.get(KEY) or "", json.dumps(row, ensure_ascii=False, separators=(",", ":")))
        for row in without(rows, SEQUENCE_NUMBER, FILE_NAME)
    )
    return "".join(line + "\n" for _, _, line in lines)
