"""A table to be judged, and a copy of it on its way through the steps."""

import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pyspark.sql import types

from conformance.checks import disk
from conformance.checks.comparison import expect_same_rows
from conformance.hudi.session import Hudi
from conformance.hudi.table import HudiTable, Options
from conformance.product import Laketender
from conformance.rows import FILE_NAME, SEQUENCE_NUMBER, Row, without


@dataclass(frozen=True)
class Subject:
    original: Path
    """The table as Hudi wrote it. Steps work on copies."""
    writer_options: Options
    schema: types.StructType
    rows: list[Row]
    """The snapshot as Hudi read it."""


@dataclass
class Trial:
    subject: Subject
    hudi: Hudi
    laketender: Laketender
    path: Path
    rows: list[Row]
    """What the snapshot must be now."""

    @staticmethod
    def begin(subject: Subject, hudi: Hudi, laketender: Laketender, copy_name: str) -> "Trial":
        return Trial(subject, hudi, laketender, subject.original, subject.rows).fork(copy_name)

    def fork(self, copy_name: str) -> "Trial":
        path = self.path.with_name(copy_name)
        shutil.copytree(self.path, path)
        return replace(self, path=path)

    @property
    def declared_index(self) -> str | None:
        return self.subject.writer_options.get("hoodie.index.type")

    @property
    def has_metadata_table(self) -> bool:
        return bool(disk.metadata_partitions(self.subject.original))

    @property
    def has_meta_fields(self) -> bool:
        return self.subject.writer_options.get("hoodie.populate.meta.fields") != "false"

    @cached_property
    def table(self) -> HudiTable:
        """Writes use the table's own index, or else the one that depends most on our files' footers."""
        index = self.declared_index or ("BLOOM" if self.has_meta_fields else "SIMPLE")
        return HudiTable(self.hudi, self.path, {**self.subject.writer_options, "hoodie.index.type": index})

    @property
    def read_options(self) -> Options:
        """0.15.0 reads the metadata table only when told to."""
        return {"hoodie.metadata.enable": str(self.has_metadata_table).lower()}

    def slices(self) -> list[dict[str, Any]]:
        return self.table.file_slices()

    def expect_rows(self, actual: list[Row], expected: list[Row] | None = None) -> None:
        wanted = self.rows if expected is None else expected
        expect_same_rows(without(actual, SEQUENCE_NUMBER, FILE_NAME), wanted, self.subject.schema)
