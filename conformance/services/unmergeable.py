"""Tables whose rows we cannot read, and which we still clean and archive."""

from conformance.cases.builder import COW
from conformance.checks import disk
from conformance.checks.failure import expect
from conformance.services.ledger import SCHEMA, Ledger
from conformance.services.story import Stage, story

NATIVELY = ("--engine", "native")


@story("0.15.0")
def unmergeable_orc(stage: Stage) -> None:
    ledger = Ledger(stage, COW, {"hoodie.table.base.file.format": "ORC"})
    # Hudi cannot write this decimal to ORC.
    ledger.builder.use_schema(SCHEMA.replace("decimal(9,2)", "string"))

    def expect_replay() -> None:
        ledger.expect_rows(ledger.table.rows({"hoodie.metadata.enable": "true"}), "Hudi")

    with stage.step("Hudi writes ORC files"):
        ledger.write("insert", range(10))
        # Hudi 0.15.0 cannot look keys up in ORC files, and so cannot upsert.
        ledger.write("insert_overwrite", range(10))
        ledger.write("insert_overwrite", range(12))
    with stage.step("We clean, compact the metadata table and archive"):
        ledger.serve("clean", "--keep-versions", "1", *NATIVELY)
        expect(len(list(ledger.path.glob("*/*.orc"))) == 2, "superseded files remain")
        ledger.serve("metadata", "--force")
        ledger.serve("archive", "--keep-min", "2", "--keep-max", "2", *NATIVELY)
        expect(not disk.completed(ledger.path, "commit"), "we archived nothing")
        expect_replay()
    with stage.step("Hudi writes on top"):
        ledger.write("insert", range(12, 16))
        expect_replay()
