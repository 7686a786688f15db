"""Expression indexes, whose functions only Spark evaluates, under our services."""

from conformance.cases.builder import MOR
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.hudi.frames import to_rows
from conformance.hudi.table import HudiTable
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

OPTIONS = {
    "hoodie.metadata.index.column.stats.enable": "false",
    "hoodie.metadata.index.partition.stats.enable": "false",
    "hoodie.metadata.index.expression.enable": "true",
    "hoodie.metadata.index.expression.file.group.count": "2",
    "hoodie.metadata.streaming.write.enabled": "false",
    # Without the server, 1.2.0 fails on the first write after CREATE INDEX.
    "hoodie.embed.timeline.server": "true",
}


@story("1.0.2", "1.2.0")
def expression_indexes(stage: Stage) -> None:
    ledger = Ledger(stage, MOR, OPTIONS, "expressions")

    def expect_lookups(note: str, key: str) -> None:
        frame = ledger.table.frame({"hoodie.metadata.enable": "true", "hoodie.enable.data.skipping": "true"})
        for column, value in (("note", note), ("id", key)):
            wanted = {name: row for name, row in ledger.rows.items() if row[column] == value}
            expect(wanted, f"the replay has no row whose {column} is {value}")
            found = to_rows(frame.where(f"upper({column}) = '{value.upper()}'"))
            ledger.expect_rows(found, f"a filter on upper({column})", wanted)

    def create_index(name: str, kind: str, column: str) -> None:
        ledger.builder.sql(name, f"create index {name} on expressions using {kind}({column}) options(expr='upper')")

    with stage.step("Hudi writes under an index of ranges"):
        ledger.write("insert", range(12))
        ledger.builder.register_in_catalog()
        create_index("notes", "column_stats", "note")
        ledger.write("upsert", range(4))
        ledger.write("delete", [5])
    with stage.step("We compact and clean, and Hudi recomputes a partition's range from ours"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        ledger.serve("clean", "--keep-versions", "1")
        records = HudiTable(stage.hudi, ledger.path / disk.METADATA_TABLE, {}).frame().where("type = 3")
        indexed = {name for (name,) in records.select("ColumnStatsMetadata.fileName").collect()}
        ours = {found["baseFile"] for found in ledger.table.file_slices()}
        expect({name for name in indexed if "." in name} == ours, f"the index has {indexed}, and the table {ours}")
        ledger.write("insert", range(20, 24))
        expect_lookups("write 2", "k0003")
    with stage.step("Under bloom filters too, we cluster, clean and compact the metadata table"):
        # Hudi cannot write a log under such an index.
        create_index("keys", "bloom_filters", "id")
        expect(ledger.serve("cluster")["receipts"], "we clustered nothing")
        ledger.serve("clean", "--keep-versions", "1")
        ledger.serve("metadata", "--force")
        ledger.write("insert", [30, 31])
        expect_lookups("write 1", "k0022")
        indexes = {name for name in disk.metadata_partitions(ledger.path) if name.startswith("expr_index_")}
        expect(len(indexes) == 2, f"the table has the expression indexes {indexes}")
