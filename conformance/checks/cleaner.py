"""Hudi's own cleaner, and what a clean leaves on storage and in the metadata table."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.table import HudiTable, Options

POLICIES = {
    "--keep-commits": ("KEEP_LATEST_COMMITS", "hoodie.cleaner.commits.retained"),
    "--keep-hours": ("KEEP_LATEST_BY_HOURS", "hoodie.cleaner.hours.retained"),
    "--keep-versions": ("KEEP_LATEST_FILE_VERSIONS", "hoodie.cleaner.fileversions.retained"),
}
IS_TOMBSTONE = "coalesce(ColumnStatsMetadata.isDeleted, BloomFilterMetadata.isDeleted, false)"


def policy_options(flag: str, count: str) -> Options:
    """Hudi's settings for one of our flags."""
    policy, setting = POLICIES[flag]
    return {"hoodie.cleaner.policy": policy, setting: count}


def data_files(table: Path) -> set[str]:
    """Base, log and change data files, relative to the table."""
    paths = (file.relative_to(table) for file in table.rglob("*") if file.is_file())
    return {
        str(path) for path in paths if path.suffix != ".crc" and not any(p.startswith(".hoodie") for p in path.parts)
    }


def hudi_cleans(table: HudiTable, flag: str, count: str) -> set[str]:
    """Gives the files that it deleted."""
    before = data_files(table.path)
    with table.write_client(policy_options(flag, count)) as client:
        client.clean()
    return before - data_files(table.path)


def hudi_plans_clean(table: HudiTable, flag: str, count: str) -> str:
    common = table.hudi.classes.common
    with table.write_client(policy_options(flag, count)) as client:
        planned = client.scheduleTableService(common.util.Option.empty(), common.model.TableServiceType.CLEAN)
    expect(planned.isPresent(), "Hudi planned no clean")
    return str(planned.get())


def hudi_would_clean(table: HudiTable, flag: str, count: str) -> tuple[set[str], str]:
    """The files and the boundary of the plan that Hudi makes for a copy of the table."""
    with copy_of(table) as copy:
        hudi_plans_clean(copy, flag, count)
        client = copy.meta_client()
        instant = client.getActiveTimeline().getCleanerTimeline().lastInstant().get()
        plan = table.hudi.classes.common.util.CleanerUtils.getCleanerPlan(client, instant)
    paths = plan.getFilePathsToBeDeletedPerPartition()
    files = {
        f"{partition}/{Path(file.getFilePath()).name}" for partition in paths for file in paths[partition].toArray()
    }
    boundary = plan.getEarliestInstantToRetain()
    return files, str(boundary.getTimestamp()) if boundary else ""


@contextmanager
def copy_of(table: HudiTable) -> Iterator[HudiTable]:
    path = table.path.with_name(f"{table.path.name}-copy")
    shutil.copytree(table.path, path)
    yield HudiTable(table.hudi, path, table.options)
    shutil.rmtree(path)


def expect_same_files(ours: set[str], hudis: set[str]) -> None:
    expect(hudis, "Hudi's cleaner chose no file, so the comparison proves nothing")
    expect(ours == hudis, f"only we chose {sorted(ours - hudis)}, and only Hudi chose {sorted(hudis - ours)}")


def expect_listing_matches_storage(table: HudiTable) -> list[Any]:
    """As Hudi reads the metadata table, it lists the partitions and files on storage. Gives all its records."""
    metadata = table.hudi.spark.read.format("hudi").load(str(table.path / disk.METADATA_TABLE))
    columns = ["key", "type", "filesystemMetadata", "ColumnStatsMetadata.fileName as subject"]
    records = metadata.where(f"not {IS_TOMBSTONE}").selectExpr(*columns).collect()

    def live_names(record: Any) -> set[str]:
        return {name for name, info in record.filesystemMetadata.items() if not info.isDeleted}

    stored, folders = data_files(table.path), partition_folders(table.path)
    partitions = {name for record in records if record.type == 1 for name in live_names(record)}
    expect(partitions == folders, f"the metadata table lists the partitions {partitions}, and storage has {folders}")
    listed = {f"{record.key}/{name}" for record in records if record.type == 2 for name in live_names(record)}
    expect(listed == stored, f"the metadata table and storage differ in {sorted(listed ^ stored)}")
    return records


def partition_folders(table: Path) -> set[str]:
    return {file.parent.name for file in table.glob("*/.hoodie_partition_metadata")}


def expect_indexes_match_storage(table: HudiTable, deleted_by_hudi: Collection[str] = ()) -> None:
    """The metadata table lists the files on storage, and indexes those and no others."""
    records = expect_listing_matches_storage(table)
    stored, folders = data_files(table.path), partition_folders(table.path)
    names, bases = {Path(path).name for path in stored}, {file.name for file in disk.base_files(table.path)}
    indexed = {record.subject for record in records if record.type == 3}
    if table.hudi.table_version == 6:
        # The cleaner of 0.15.0 cuts the start off each name in its tombstones, so the files' stats stay.
        indexed -= {Path(path).name for path in deleted_by_hudi}
    expect(bases <= indexed <= names, f"column stats lack {bases - indexed}, and linger for {indexed - names}")
    filters = sum(record.type == 4 for record in records)
    expect(filters == len(bases), f"{len(bases)} base files have {filters} bloom filters")
    ranged = {record.subject for record in records if record.type == 6}
    expect(ranged <= folders, f"partition stats linger for {ranged - folders}")
