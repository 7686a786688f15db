"""A table that both Laketender's writer and stock Hudi write."""

from pathlib import Path

from conformance.cases.builder import MOR
from conformance.hudi.table import WRITE, Options
from conformance.rows import Row, format_rows
from conformance.services.clustering import record_index_options
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage

BUCKETS = "3"
GLOBAL = ("global_bloom", "record")


def index_options(stage: Stage, index: str) -> Options:
    if index == "record":
        return record_index_options(stage)
    buckets = {"hoodie.bucket.index.num.buckets": BUCKETS} if index == "bucket" else {}
    return {"hoodie.index.type": index.upper(), **buckets}


class SharedLedger(Ledger):
    def __init__(self, stage: Stage, kind: str = MOR, options: Options | None = None, name: str = "table") -> None:
        super().__init__(stage, kind, options, name)
        self.creation = ["--type", "mor" if kind == MOR else "cow", "--column", "amount:decimal(9,2)"]
        self.creation += ["--key", "id", "--ordering", "ts", "--partition-by", "region"]

    def ours(self, operation: str, numbers: range | list[int], **values: object) -> None:
        self.put(operation, self.rows_of(numbers, values))

    def rows_of(self, numbers: range | list[int], values: dict[str, object]) -> list[Row]:
        self.writes += 1
        return [{**row_of(number, self.writes), **values} for number in numbers]

    def put(self, operation: str, rows: list[Row], replay: bool = True) -> None:
        """Our write. The first one creates the table."""
        self.serve("write", *self.write_arguments(operation, rows))
        for row in rows if replay else []:
            if operation == "delete":
                self.rows.pop(row["id"], None)
            else:
                self.rows[row["id"]] = row

    def theirs(self, rows: list[Row], options: Options | None = None) -> None:
        self.table.write("upsert", self.builder.frame(rows), {**SERVICES_OFF, **(options or {})})
        self.rows |= {row["id"]: row for row in rows}

    def write_arguments(self, operation: str, rows: list[Row]) -> list[str]:
        file: Path = self.stage.folder / "rows.jsonl"
        file.write_text(format_rows(rows), encoding="utf-8")
        index = self.table.options["hoodie.index.type"]
        flags = [str(file), "--op", operation, "--index", index]
        if self.path.exists():
            return flags
        version = self.stage.hudi.table_version
        if version == 6:
            # Hudi 0.15 takes the payload class from its writer, and must be told the table's.
            self.table.options.setdefault(
                WRITE + "payload.class", "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
            )
        buckets = ["--buckets", BUCKETS] if index == "BUCKET" else []
        return [*flags, *self.creation, *buckets, "--table-version", str(version)]
