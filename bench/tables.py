"""The tables that Hudi writes for the benchmark."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pyspark.sql import DataFrame

from bench import rows
from conformance.checks import disk
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.product import Laketender, compact_arguments

RELEASE = "1.2.0"
UPSERTS = 5
KEYS = {
    "hoodie.table.name": "orders",
    WRITE + "recordkey.field": "id",
    WRITE + "precombine.field": "ts",
    WRITE + "partitionpath.field": "region",
}
NO_SERVICES = {"hoodie.clean.automatic": "false", "hoodie.archive.automatic": "false"}
AS_PARTITIONED = {"hoodie.bulkinsert.sort.mode": "NONE"}


class Design(Protocol):
    @property
    def options(self) -> Options: ...

    def write(self, table: HudiTable) -> None: ...


@dataclass(frozen=True)
class Backlog:
    """Merge-on-read, with five upserts of 5% and a delete of 1% in logs."""

    count: int
    columns: rows.Columns = rows.orders
    partitions: int = 4
    buckets: int | None = None
    """File groups in each partition. A bucket index also spares the writes their lookups."""
    has_base_files: bool = True
    codec: str = "gzip"

    @property
    def options(self) -> Options:
        index = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": str(self.buckets)}
        kind = {WRITE + "table.type": "MERGE_ON_READ", "hoodie.compact.inline": "false"}
        return KEYS | kind | {"hoodie.parquet.compression.codec": self.codec} | (index if self.buckets else {})

    def write(self, table: HudiTable) -> None:
        def frame(version: int, percent: int) -> DataFrame:
            return rows.generate(table.hudi, self.columns, self.count, self.partitions, version, percent)

        # Only an index such as this lets inserts go to logs. Hudi then chooses the number of file groups.
        to_logs = {} if self.has_base_files else {"hoodie.index.type": "INMEMORY"}
        upserting = {"hoodie.parquet.small.file.limit": "0", **to_logs}
        if not self.has_base_files:
            table.write("upsert", frame(0, 100), upserting)
        elif self.buckets:
            table.write("bulk_insert", frame(0, 100))
        else:
            # One task for each partition, and so one file group.
            one_each = {"hoodie.parquet.max.file.size": str(2**40), **AS_PARTITIONED}
            table.write("bulk_insert", frame(0, 100).repartition(self.partitions, "region"), one_each)
        for version in range(1, UPSERTS + 1):
            table.write("upsert", frame(version, 5), upserting)
        table.write("delete", frame(UPSERTS + 1, 1), upserting)

        slices = table.file_slices()
        kinds = {(found["baseFile"] is not None, bool(found["logFiles"])) for found in slices}
        is_miscounted = self.has_base_files and len(slices) != self.partitions * (self.buckets or 1)
        if is_miscounted or kinds != {(self.has_base_files, True)}:
            raise RuntimeError(f"Hudi wrote {len(slices)} file groups of another layout, such as {slices[:3]}")


@dataclass(frozen=True)
class RecentUpdates:
    """A backlog that Laketender has compacted. Hudi has since updated a random tenth of its newest tenth of rows."""

    backlog: Backlog
    source: Path
    """Where Hudi has written the backlog."""

    @property
    def options(self) -> Options:
        return self.backlog.options

    def write(self, table: HudiTable) -> None:
        shutil.copytree(self.source, table.path)
        Laketender().succeed(compact_arguments(table.path))
        stored = table.frame().select("id", "ts")
        (oldest,) = stored.approxQuantile("ts", [0.9], 0.0001)
        chosen = stored.where(f"ts >= {int(oldest)} and pmod(xxhash64(id), 10) = 0").select("id").localCheckpoint()
        backlog = self.backlog
        versions = rows.generate(table.hudi, backlog.columns, backlog.count, backlog.partitions, UPSERTS + 2, 100)
        table.write("upsert", versions.join(chosen, "id", "semi"), {"hoodie.parquet.small.file.limit": "0"})


@dataclass(frozen=True)
class SmallFiles:
    """Copy-on-write, with 50 files in each of 4 partitions."""

    count: int

    @property
    def options(self) -> Options:
        return KEYS

    def write(self, table: HudiTable) -> None:
        frame = rows.generate(table.hudi, rows.orders, self.count, 4, 0, 100)
        table.write("bulk_insert", frame.repartition(50).sortWithinPartitions("region"), AS_PARTITIONED)
        expect_files(table, 200)


@dataclass(frozen=True)
class OldFiles:
    """Copy-on-write, with 10,000 files in 100 partitions that an overwrite has replaced."""

    @property
    def options(self) -> Options:
        # Bloom filters would make the files 4 GB.
        return KEYS | NO_SERVICES | {"hoodie.parquet.bloom.filter.enabled": "false"}

    def write(self, table: HudiTable) -> None:
        def frame(version: int, count: int) -> DataFrame:
            return rows.generate(table.hudi, rows.orders, count, 100, version, 100)

        for version in range(10):
            spread = frame(version, 20_000).selectExpr(f"concat(id, {version}) as id", *frame(0, 1).columns[1:])
            table.write("bulk_insert", spread.repartition(10).sortWithinPartitions("region"), AS_PARTITIONED)
        expect_files(table, 10_000)
        table.write("insert_overwrite", frame(10, 20_000))
        for version in (11, 12):
            table.write("upsert", frame(version, 1))


@dataclass(frozen=True)
class LongTimeline:
    """1,020 commits, all but the first without rows, and no metadata table."""

    @property
    def options(self) -> Options:
        return KEYS | NO_SERVICES | {"hoodie.metadata.enable": "false"}

    def write(self, table: HudiTable) -> None:
        table.write("bulk_insert", rows.generate(table.hudi, rows.orders, 1000, 4, 0, 100))
        nothing = table.hudi.spark._jsc.emptyRDD()
        with table.write_client({}) as client:
            for _ in range(1019):
                instant = client.startCommit()
                client.commit(instant, client.insert(nothing, instant))


def expect_files(table: HudiTable, count: int) -> None:
    if (found := len(disk.base_files(table.path))) != count:
        raise RuntimeError(f"Hudi wrote {found} files instead of {count}")
