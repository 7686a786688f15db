"""A table's files as Hadoop sees them, on a local disk or on S3."""

from typing import Any

from conformance.hudi.table import HudiTable


class TableFiles:
    def __init__(self, table: HudiTable) -> None:
        self.table = table
        self.path_class = table.hudi.jvm.org.apache.hadoop.fs.Path
        self.system = self.path("").getFileSystem(table.hudi.spark._jsc.hadoopConfiguration())

    def names(self, pattern: str) -> list[str]:
        return sorted(found.getPath().getName() for found in self.system.globStatus(self.path(pattern)) or [])

    def text(self, name: str) -> str:
        """Empty if the file is missing."""
        if not self.system.exists(self.path(name)):
            return ""
        stream = self.system.open(self.path(name))
        try:
            return str(stream.readAllBytes().decode())
        finally:
            stream.close()

    def delete(self, name: str) -> None:
        self.system.delete(self.path(name), False)

    def on_timeline(self, pattern: str) -> list[str]:
        return self.names(f".hoodie/{'timeline/' if self.table.hudi.table_version > 6 else ''}{pattern}")

    def path(self, name: str) -> Any:
        return self.path_class(f"{self.table.base_path}/{name}")
