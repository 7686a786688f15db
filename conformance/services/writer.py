"""The native writer and stock Hudi take turns, under each index and on each type of table."""

from conformance.cases.builder import COW, MOR
from conformance.checks.failure import expect
from conformance.services.shared_ledger import GLOBAL, SharedLedger, index_options
from conformance.services.story import Stage, Tell, story

CREATING = ("0.15.0", "1.2.0")
INDEXES = ("bloom", "simple", "global_bloom", "bucket", "record")
IN_SAMPLE = {"writer_ours_bloom_mor": ("1.2.0",)}


def on_our_table(stage: Stage, ledger: SharedLedger, index: str) -> None:
    with stage.step("Hudi reads the table that we create and change"):
        ledger.ours("bulk-insert", range(40))
        we_change(ledger, index)
        ledger.expect_replay()
    hudi_upserts(stage, ledger)
    with stage.step("We upsert on top of Hudi's write"):
        ledger.ours("upsert", range(30, 70, 3))
        if ledger.table.options["hoodie.datasource.write.table.type"] == MOR:
            ledger.ours("upsert", range(30, 70, 6))
            expect(ledger.table.compact(), "Hudi found nothing to compact")
        ledger.expect_replay()


def on_their_table(stage: Stage, ledger: SharedLedger, index: str) -> None:
    with stage.step("Hudi reads our changes to its table"):
        ledger.write("upsert", range(40))
        ledger.write("upsert", range(0, 40, 5))
        we_change(ledger, index)
        ledger.expect_replay()
        ledger.expect_lookup("note", [f"write {ledger.writes}"])
    hudi_upserts(stage, ledger)


def we_change(ledger: SharedLedger, index: str) -> None:
    ledger.ours("upsert", range(35, 50))
    ledger.ours("delete", [1, 2, 3, 48])
    if index in GLOBAL:
        ledger.ours("upsert", [4, 7], region="north")
        ledger.ours("upsert", [4, 7])
    ledger.ours("upsert", [2, *range(10, 20)])
    ledger.ours("upsert", [3], ts=0)


def hudi_upserts(stage: Stage, ledger: SharedLedger) -> None:
    with stage.step("Hudi upserts without doubling a key"):
        # Hudi 1.0.2 cannot read its own re-insert after a logged delete, whoever wrote that.
        gone = (1, 48) if stage.hudi.table_version == 8 else ()
        ledger.write("upsert", [number for number in range(1, 60) if number not in gone])
        ledger.expect_replay()


def register(owner: str, index: str, kind: str) -> None:
    def tell(stage: Stage) -> None:
        ledger = SharedLedger(stage, kind, index_options(stage, index))
        (on_our_table if owner == "ours" else on_their_table)(stage, ledger, index)

    named: Tell = tell
    named.__name__ = f"writer_{owner}_{index}_{'mor' if kind == MOR else 'cow'}"
    story(*(CREATING if owner == "ours" else ()), sample=IN_SAMPLE.get(named.__name__, ()))(named)


for each_index in INDEXES:
    for each_kind in (MOR, COW):
        for each_owner in ("ours", "theirs"):
            register(each_owner, each_index, each_kind)
