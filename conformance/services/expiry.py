"""Partition expiry, and a writer that comes back to the dropped partition."""

from conformance.cases.builder import COW, MOR
from conformance.checks.failure import expect
from conformance.services.clustering import record_index_options
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

ANY_AGE = ("--older-than-days", "0.0000001")


@story()
def expiry_cow(stage: Stage) -> None:
    expire_and_return(stage, Ledger(stage, COW, {"hoodie.metadata.index.column.stats.enable": "true"}))


@story()
def expiry_mor(stage: Stage) -> None:
    expire_and_return(stage, Ledger(stage, MOR, record_index_options(stage)))


def expire_and_return(stage: Stage, ledger: Ledger) -> None:
    with stage.step("Hudi writes"):
        ledger.write("insert", range(20))
        ledger.write("upsert", range(10, 30))
    with stage.step("We drop nothing that is young"):
        outcome = ledger.serve("expire", "--older-than-days", "1")
        expect(outcome["status"] == "nothing-to-do", f"the outcome is {outcome}")
    with stage.step("We drop a partition, and Hudi reads the other"):
        ledger.serve("expire", *ANY_AGE, "--partition", "east")
        ledger.rows = {key: row for key, row in ledger.rows.items() if row["region"] != "east"}
        ledger.expect_replay()
    # An index that still knew these keys would send them to a replaced file group, where no reader looks.
    with stage.step("Hudi writes the dropped keys again"):
        ledger.write("upsert", range(5, 15))
        ledger.expect_replay()
        ledger.expect_lookup("id", ["k0006", "k0021"])
