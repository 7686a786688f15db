"""What a table's folder shows, read without Hudi and without Laketender."""

import hashlib
import re
from pathlib import Path

METADATA_TABLE = Path(".hoodie/metadata")


def properties(table: Path) -> dict[str, str]:
    file = table / ".hoodie" / "hoodie.properties"
    lines = file.read_text(encoding="latin-1").splitlines() if file.exists() else []
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def metadata_partitions(table: Path) -> list[str]:
    return sorted(filter(None, properties(table).get("hoodie.table.metadata.partitions", "").split(",")))


def format_of(table: Path) -> dict[str, object]:
    """What no service may change, because older writers and readers depend on it."""
    return {
        "table version": properties(table).get("hoodie.table.version"),
        "metadata table version": properties(table / METADATA_TABLE).get("hoodie.table.version"),
        "metadata partitions": metadata_partitions(table),
    }


def timeline_folder(table: Path) -> Path:
    newer = table / ".hoodie" / "timeline"
    return newer if newer.is_dir() else table / ".hoodie"


def completed(table: Path, action: str) -> list[str]:
    """Sorted instant times, one for each completed file."""
    names = (re.fullmatch(rf"(\d+)(_\d+)?\.{action}", file.name) for file in timeline_folder(table).iterdir())
    return sorted(name[1] for name in names if name)


def base_files(table: Path) -> list[Path]:
    return sorted(file for file in table.rglob("*.parquet") if ".hoodie" not in file.relative_to(table).parts)


def fingerprint(table: Path) -> dict[Path, str]:
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "" for path in table.rglob("*")}
