"""Has stock Hudi do in our place what a reader could not read, to tell the reader's faults from ours."""

from pathlib import Path

from py4j.protocol import Py4JJavaError

from conformance.bundles import bundle
from conformance.hudi.session import Hudi, root_cause, start_hudi
from conformance.hudi.table import HudiTable
from conformance.readers.tables import StoredTable
from conformance.services.flink_tables import spark_options

CLUSTERING = {
    "hoodie.datasource.write.row.writer.enable": "true",
    "hoodie.table.services.incremental.enabled": "false",
    "hoodie.clustering.plan.strategy.sort.columns": "id",
}


def serve_with_hudi(release: str, work: list[tuple[StoredTable, str, Path]], scratch: Path) -> dict[Path, str]:
    """Runs each command on the copy of a table at its path. Returns the causes of Hudi's failures, by path."""
    hudi = start_hudi(release, bundle(release), scratch)
    failures = {}
    try:
        for stored, command, path in work:
            try:
                serve(hudi, stored, command, path)
            except Py4JJavaError as error:
                failures[path] = root_cause(error)
    finally:
        hudi.stop()
    return failures


def serve(hudi: Hudi, stored: StoredTable, command: str, path: Path) -> None:
    """Clustering follows a compaction, as ours does."""
    case = stored.case
    options = spark_options(stored.fixture.name, case) if case.get("writer") == "flink" else case["writerOptions"]
    table = HudiTable(hudi, path, options)
    if "compact" in stored.commands:
        table.compact()
    if command == "cluster":
        with table.write_client(CLUSTERING) as client:
            client.cluster(client.scheduleClustering(hudi.classes.common.util.Option.empty()).get(), True)
