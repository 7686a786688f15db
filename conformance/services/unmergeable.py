"""Tables whose rows we cannot read, and which we still clean and archive."""

from conformance.cases.builder import COW
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.services.ledger import SCHEMA, Ledger
from conformance.services.story import Stage, story

NATIVELY = ("--engine", "native")


@story("0.15.0")
def unmergeable_orc(stage: Stage) -> None:
    ledger = Ledger(stage, COW, {"hoodie.table.base.file.format": "ORC", "hoodie.index.type": "SIMPLE"})
    # Hudi cannot write this decimal to ORC.
    ledger.builder.use_schema(SCHEMA.replace("decimal(9,2)", "string"))

    def expect_replay() -> None:
        ledger.expect_rows(ledger.table.rows({"hoodie.metadata.enable": "true"}), "Hudi")

    with stage.step("Hudi writes ORC files"):
        ledger.write("insert", range(10))
        ledger.write("upsert", range(6))
        ledger.write("upsert", range(4))
    with stage.step("We clean, compact the metadata table and archive"):
        ledger.serve("clean", "--keep-versions", "1", *NATIVELY)
        expect(len(list(ledger.path.glob("*/*.orc"))) == 2, "superseded files remain")
        ledger.serve("metadata", "--force")
        ledger.serve("archive", "--keep-min", "2", "--keep-max", "2", *NATIVELY)
        expect(len(disk.completed(ledger.path, "commit")) == 2, "we archived nothing")
        expect_replay()
    with stage.step("Hudi writes on top"):
        ledger.write("upsert", range(3, 12))
        expect_replay()
