"""Compaction in bounded runs, which leave part of the backlog to the next."""

from conformance.checks.failure import expect
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story


@story()
def compaction_strategies(stage: Stage) -> None:
    ledger = Ledger(stage)

    def backlog() -> list[str]:
        return [found["partition"] for found in ledger.table.file_slices() if found["logFiles"]]

    with stage.step("Hudi leaves logs in two partitions"):
        ledger.write("insert", range(40))
        ledger.write("upsert", [*range(0, 40, 2), 1])
    with stage.step("We compact the last partition alone"):
        ledger.serve("compact", "--strategy", "newest-partitions", "--max-partitions", "1")
        expect(backlog() == ["east"], f"logs are left in {backlog()}")
    with stage.step("Hudi writes, and we compact the larger logs alone"):
        ledger.write("upsert", range(4))
        ledger.serve("compact", "--strategy", "log-size", "--max-size", "1KB")
        expect(backlog() == ["west"], f"logs are left in {backlog()}")
        ledger.expect_replay()
