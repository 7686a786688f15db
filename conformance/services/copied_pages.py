"""Files that are large enough for us to copy row groups and to join pages, which Hudi then reads and rewrites."""

from pathlib import Path

from pyspark.sql import DataFrame, functions

from conformance.cases.builder import COW, MOR
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.table import Options
from conformance.services.ledger import SERVICES_OFF, Ledger
from conformance.services.story import Stage, story

ROWS = 200_000
TO_LOGS = {"hoodie.parquet.small.file.limit": "0"}
AS_PARTITIONED = {"hoodie.bulkinsert.sort.mode": "NONE"}
ALL_PARTITIONS = {"hoodie.table.services.incremental.enabled": "false"}
BINARY_COPY = {
    "hoodie.clustering.execution.strategy.class": (
        "org.apache.hudi.client.clustering.run.strategy.SparkBinaryCopyClusteringExecutionStrategy"
    )
}


class LargeLedger:
    """Like `Ledger`, for rows that are made and compared in Spark."""

    def __init__(self, stage: Stage, kind: str) -> None:
        self.ledger = Ledger(stage, kind)
        self.table = self.ledger.table
        self.versions: list[DataFrame] = []

    def write(self, operation: str, numbers: range, options: Options | None = None, files: int = 1) -> None:
        version = len(self.versions) + 1
        frame = self.table.hudi.spark.range(numbers.start, numbers.stop, numbers.step, files).selectExpr(
            "md5(cast(id as string)) as id",
            "'east' as region",
            f"{version}L as ts",
            f"cast(id / 100 + {version} as decimal(9,2)) as amount",
            f"if(id % 5 = 0, null, concat('note ', (id + {version}) % 40)) as note",
        )
        self.table.write(operation, frame, {**SERVICES_OFF, **(options or {})})
        self.versions.append(frame)

    def expect_replay(self, query_type: str = "snapshot") -> None:
        written = self.versions[0]
        for later in self.versions[1:]:
            written = written.join(later, "id", "anti").unionByName(later)
        found = self.table.frame({"hoodie.datasource.query.type": query_type}).select(*written.columns)
        expected, actual = summary_of(written), summary_of(found)
        expect(actual == expected, f"Hudi reads {actual}, and the replay has {expected}")

    def newest_file(self) -> Path:
        return max(disk.base_files(self.table.path), key=lambda file: file.stem.rpartition("_")[2])


def summary_of(frame: DataFrame) -> tuple[object, ...]:
    """The count of the rows, and the sum of their hashes."""
    row_hash = functions.xxhash64(*frame.columns).cast("decimal(38,0)")
    return tuple(frame.agg(functions.count("*"), functions.sum(row_hash)).collect()[0])


def expect_copied(source: Path, result: Path) -> None:
    """Record keys take up the part of a file that is looked at, which is before its footer."""
    stored = source.read_bytes()
    start = (len(stored) - int.from_bytes(stored[-8:-4], "little")) // 8
    expect(stored[start : start + 1000] in result.read_bytes(), f"{result.name} has no page of {source.name}")


@story()
def copied_row_groups(stage: Stage) -> None:
    large = LargeLedger(stage, MOR)
    with stage.step("Hudi writes one large file and a log, and we compact"):
        large.write("bulk_insert", range(ROWS), AS_PARTITIONED)
        large.write("upsert", range(0, ROWS, 10), TO_LOGS)
        large.ledger.serve("compact")
        first = large.newest_file()
    with stage.step("Hudi updates recent rows, and our compaction copies the others"):
        large.write("upsert", range(0, ROWS, 100), TO_LOGS)
        large.ledger.serve("compact")
        expect_copied(first, large.newest_file())
        large.expect_replay("read_optimized")
    with stage.step("Hudi finds copied and new rows through its bloom index, and compacts our file"):
        large.write("upsert", range(0, ROWS, 7), TO_LOGS)
        large.expect_replay()
        large.table.compact()
        large.expect_replay("read_optimized")


@story()
def joined_pages(stage: Stage) -> None:
    large = LargeLedger(stage, COW)
    with stage.step("Hudi writes small files, and our clustering joins their pages"):
        large.write("bulk_insert", range(ROWS // 2), AS_PARTITIONED, files=10)
        source = large.newest_file()
        large.ledger.serve("cluster")
        expect_copied(source, large.newest_file())
        large.expect_replay()
    if stage.hudi.release == "1.2.0":
        with stage.step("Hudi's binary copy takes our file"):
            large.write("bulk_insert", range(ROWS, ROWS + ROWS // 2), AS_PARTITIONED, files=2)
            large.ledger.serve("cluster", "--small-file-size", "4MiB")
            with large.table.write_client(BINARY_COPY | ALL_PARTITIONS) as client:
                client.cluster(client.scheduleClustering(stage.hudi.classes.common.util.Option.empty()).get(), True)
            large.expect_replay()
    with stage.step("Hudi finds the keys through its bloom index, and rewrites the file"):
        large.write("upsert", range(0, ROWS // 2, 7))
        large.expect_replay()
