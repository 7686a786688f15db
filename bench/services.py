"""Each service, as Laketender's command and as calls of Hudi's write client."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from conformance.checks import disk
from conformance.hudi.table import HudiTable, Options
from conformance.services.copied_pages import BINARY_COPY

SORT_BY = "customer_id"
KEPT_INSTANTS = 20
SORTED = {"hoodie.clustering.plan.strategy.sort.columns": SORT_BY}


@dataclass(frozen=True)
class Service:
    arguments: list[str]
    run_hudi: Callable[[HudiTable], object]
    work_done: Callable[[Path, Path], int]
    """From the original and the result: how many files or instants were served. Both engines must do as much."""


def cluster(options: Options, table: HudiTable) -> None:
    with table.write_client(options) as client:
        client.cluster(client.scheduleClustering(table.hudi.classes.common.util.Option.empty()).get(), True)


def clean(table: HudiTable) -> None:
    with table.write_client({"hoodie.clean.commits.retained": "1"}) as client:
        client.clean()


def archive(table: HudiTable) -> None:
    limits = {"hoodie.keep.min.commits": str(KEPT_INSTANTS), "hoodie.keep.max.commits": str(KEPT_INSTANTS + 10)}
    with table.write_client(limits) as client:
        client.archive()


def new_files(original: Path, result: Path) -> list[Path]:
    known = {file.name for file in disk.base_files(original)}
    return [file for file in disk.base_files(result) if file.name not in known]


def files_written(original: Path, result: Path) -> int:
    return len(new_files(original, result))


def files_deleted(original: Path, result: Path) -> int:
    return len(disk.base_files(original)) - len(disk.base_files(result))


def commits_archived(original: Path, result: Path) -> int:
    return len(disk.completed(original, "commit")) - len(disk.completed(result, "commit"))


COMPACTION = Service(["compact"], HudiTable.compact, files_written)
CLUSTERING = Service(["cluster", "--sort-by", SORT_BY], partial(cluster, SORTED), files_written)
UNSORTED_CLUSTERING = Service(["cluster"], partial(cluster, BINARY_COPY), files_written)
CLEANING = Service(["clean", "--keep-commits", "1"], clean, files_deleted)
ARCHIVAL = Service(["archive", "--keep-min", str(KEPT_INSTANTS)], archive, commits_archived)
