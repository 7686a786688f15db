"""Has stock Hudi do in our place what a reader could not read, to tell the reader's faults from ours."""

from pathlib import Path

from conformance.bundles import bundle
from conformance.hudi.session import start_hudi
from conformance.hudi.table import HudiTable
from conformance.readers.tables import StoredTable
from conformance.services.flink_tables import spark_options

CLUSTERING = {
    "hoodie.datasource.write.row.writer.enable": "false",
    "hoodie.table.services.incremental.enabled": "false",
    "hoodie.clustering.plan.strategy.sort.columns": "id",
}


def serve_with_hudi(release: str, work: list[tuple[StoredTable, str, Path]], scratch: Path) -> None:
    """Runs each command on the copy of a table at its path. Clustering follows a compaction, as ours does."""
    hudi = start_hudi(release, bundle(release), scratch)
    try:
        for stored, command, path in work:
            case = stored.case
            is_flinks = case.get("writer") == "flink"
            table = HudiTable(
                hudi, path, spark_options(stored.fixture.name, case) if is_flinks else case["writerOptions"]
            )
            if "compact" in stored.commands:
                table.compact()
            if command == "cluster":
                with table.write_client(CLUSTERING) as client:
                    client.cluster(client.scheduleClustering(hudi.classes.common.util.Option.empty()).get(), True)
    finally:
        hudi.stop()
