"""Runs a recipe and stores the table with what Hudi says about it."""

import json
import shutil
import tarfile
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from conformance.cases.builder import MOR, Recipe, TableBuilder
from conformance.hudi.frames import to_rows
from conformance.hudi.session import Hudi, root_cause
from conformance.hudi.table import WRITE, HudiTable
from conformance.rows import FILE_NAME, SEQUENCE_NUMBER, format_rows


def export(hudi: Hudi, recipe: Recipe, scratch: Path, fixtures: Path) -> None:
    """The fixture's folder is replaced only once everything in it is made."""
    builder = TableBuilder(hudi, scratch / "written" / recipe.name)
    recipe.build(builder)
    staged = scratch / "staged" / recipe.name
    staged.mkdir(parents=True)
    pack(builder.table.path, staged / "table.tar.gz")
    # With the original gone, reading the copy proves that the archive works at any path.
    shutil.rmtree(builder.table.path)
    copy = HudiTable(hudi, unpack(staged / "table.tar.gz", scratch / "unpacked" / recipe.name), builder.table.options)
    frame = copy.frame().drop(SEQUENCE_NUMBER, FILE_NAME)
    if condition := builder.facts.get("rowFilter"):
        # Spark would push the filter below the merge.
        frame = frame.localCheckpoint().where(condition)
    rows = to_rows(frame)
    (staged / "expected.jsonl").write_text(format_rows(rows), encoding="utf-8")
    description = describe(recipe, builder, copy, len(rows), dict(frame.dtypes))
    if description["type"] == MOR and "refused" not in builder.facts:
        description |= try_compaction(copy, format_rows(rows), staged)
    text = json.dumps(description | builder.facts, indent=2, ensure_ascii=False)
    (staged / "case.json").write_text(text + "\n", encoding="utf-8")
    shutil.rmtree(fixtures / recipe.name, ignore_errors=True)
    shutil.move(staged, fixtures / recipe.name)


def describe(
    recipe: Recipe, builder: TableBuilder, table: HudiTable, rows: int, columns: dict[str, str]
) -> dict[str, Any]:
    instants = table.instants()
    return {
        "release": recipe.release,
        "tableVersion": table.meta_client().getTableConfig().getTableVersion().versionCode(),
        "type": table.options[WRITE + "table.type"],
        "what": recipe.what,
        "writerOptions": table.options,
        "steps": builder.steps,
        "rows": rows,
        "columns": columns,
        "completedInstants": [instant for instant in instants if instant["state"] == "COMPLETED"],
        "pendingInstants": [instant for instant in instants if instant["state"] != "COMPLETED"],
        "latestFileSlices": table.file_slices(),
    }


def try_compaction(table: HudiTable, snapshot: str, folder: Path) -> dict[str, Any]:
    """In some releases Hudi's reader and its compactor merge with different code, and disagree."""
    try:
        table.compact()
        compacted = format_rows(table.rows())
    except (Py4JJavaError, PySparkException) as error:
        return {"compactionFails": root_cause(error).replace(str(table.path), "TABLE")}
    if compacted != snapshot:
        (folder / "compacted.jsonl").write_text(compacted, encoding="utf-8")
    return {"compactionKeepsRows": compacted == snapshot}


def pack(table: Path, archive: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return None if entry.name.endswith(".crc") else entry

    with tarfile.open(archive, "w:gz", format=tarfile.PAX_FORMAT) as tar:
        tar.add(table, "table", filter=anonymous)


def unpack(archive: Path, folder: Path) -> Path:
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    return folder / "table"
