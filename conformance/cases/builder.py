"""A table under construction, and the register of recipes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, types

from conformance.hudi.frames import parse_schema, to_frame
from conformance.hudi.session import Hudi
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.releases import TABLE_VERSION
from conformance.rows import Row

COW, MOR = "COPY_ON_WRITE", "MERGE_ON_READ"
MODEL = "org.apache.hudi.common.model."
NO_METADATA_TABLE = {"hoodie.metadata.enable": "false"}
BASE_OPTIONS = {
    "hoodie.embed.timeline.server": "false",
    "hoodie.compact.inline": "false",
    "hoodie.clean.automatic": "false",
    "hoodie.archive.automatic": "false",
    # Without this, Hudi folds inserts and updates into small base files and writes few logs.
    "hoodie.parquet.small.file.limit": "0",
}


class TableBuilder:
    """Runs the writes of a recipe and records them for case.json."""

    def __init__(self, hudi: Hudi, path: Path) -> None:
        self.hudi = hudi
        self.name = path.name
        self.version = hudi.table_version
        self.table = HudiTable(hudi, path, {})
        self.schema = types.StructType()
        self.steps: list[dict[str, Any]] = []
        self.facts: dict[str, Any] = {}
        """Further fields of case.json."""

    def define(
        self,
        kind: str,
        schema: str | types.StructType,
        ordering: str | None = "ts",
        partition: str | None = "region",
        options: Options | None = None,
    ) -> None:
        self.use_schema(schema)
        fields = {"recordkey.field": "id", "precombine.field": ordering, "partitionpath.field": partition}
        self.table.options = {
            "hoodie.table.name": self.name,
            WRITE + "table.type": kind,
            **{WRITE + name: value for name, value in fields.items() if value},
            **BASE_OPTIONS,
            **(options or {}),
        }

    def use_schema(self, schema: str | types.StructType) -> None:
        self.schema = parse_schema(schema) if isinstance(schema, str) else schema

    def frame(self, rows: list[Row]) -> DataFrame:
        return to_frame(self.hudi.spark, rows, self.schema)

    def write(self, operation: str, note: str, rows: list[Row], options: Options | None = None, tasks: int = 1) -> None:
        step = {"operation": operation, "note": note, "inputRows": len(rows)}
        self.steps.append({**step, "options": options} if options else step)
        frame = self.frame(rows)
        self.table.write(operation, frame.repartition(tasks, "id") if tasks > 1 else frame, options)

    def compact(self) -> None:
        self.steps.append({"operation": "compact", "note": "Hudi's own compaction"})
        self.table.compact()

    def sql(self, note: str, statement: str) -> None:
        """`{path}` in the statement stands for the table's folder."""
        self.steps.append({"operation": "sql", "note": note, "sql": statement})
        spark = self.hudi.spark
        settings = {k: v for k, v in self.table.options.items() if not k.startswith((WRITE, "hoodie.table."))}
        for key, value in settings.items():
            spark.conf.set(key, value)
        try:
            spark.sql(statement.replace("{path}", str(self.table.path))).collect()
        finally:
            for key in settings:
                spark.conf.unset(key)

    def register_in_catalog(self) -> None:
        self.sql("register the table", f"create table {self.name} using hudi location '{{path}}'")


Build = Callable[[TableBuilder], None]


@dataclass(frozen=True)
class Recipe:
    name: str
    release: str
    what: str
    build: Build
    stored: bool
    """False for a table that holds absolute paths, and so is made afresh wherever it is needed."""


RECIPES: dict[str, Recipe] = {}


def register(name: str, releases: tuple[str, ...], what: str, build: Build, stored: bool = True) -> None:
    for release in releases:
        versioned = f"v{TABLE_VERSION[release]}_{name}"
        RECIPES[versioned] = Recipe(versioned, release, " ".join(what.split()), build, stored)


def recipe(*releases: str, stored: bool = True) -> Callable[[Build], Build]:
    """Registers a function as a recipe. Its docstring becomes `what` in case.json."""

    def decorate(build: Build) -> Build:
        register(build.__name__, releases, build.__doc__ or "", build, stored)
        return build

    return decorate
