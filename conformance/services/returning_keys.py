"""A deleted key is written again while a compaction of its file group is pending, and once more after it."""

from collections import Counter
from collections.abc import Callable

from conformance.checks.failure import expect
from conformance.services.clustering import record_index_options
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "2"}


@story()
def returning_keys(stage: Stage) -> None:
    for name, options in {"bucket": BUCKETS, "record": record_index_options(stage)}.items():
        with stage.step(f"Under a {name} index, our compaction doubles nothing"):
            ledger = Ledger(stage, options=options, name=name)
            bring_back(ledger, lambda each: each.serve("compact", "--pending-only"))
            ledger.expect_replay()
    # These indexes look only in base files, and the compaction leaves the key only in a log.
    for index in ("BLOOM", "SIMPLE"):
        with stage.step(f"Under {index}, Hudi alone doubles the key"):
            ledger = Ledger(stage, options={"hoodie.index.type": index}, name=index)
            bring_back(ledger, lambda each: each.table.compact({"hoodie.compact.inline.max.delta.commits": "100"}))
            counts = Counter(row["id"] for row in ledger.table.rows())
            expect(counts["k0002"] == 2, f"the key has {counts['k0002']} rows")


def bring_back(ledger: Ledger, run_plan: Callable[[Ledger], object]) -> None:
    ledger.write("upsert", range(0, 20, 2))
    ledger.write("delete", [2])
    with ledger.table.write_client({"hoodie.compact.inline.max.delta.commits": "1"}) as client:
        expect(client.scheduleCompaction(ledger.stage.hudi.classes.common.util.Option.empty()).isPresent(), "no plan")
    ledger.write("upsert", [2])
    run_plan(ledger)
    expect(all(instant["state"] == "COMPLETED" for instant in ledger.table.instants()), "the plan is still pending")
    ledger.write("upsert", [2])
