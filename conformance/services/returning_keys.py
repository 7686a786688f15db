"""A deleted key is written again while a compaction of its file group is pending, and once more after it."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from conformance.checks.contention import RETRY_SOON
from conformance.checks.failed_writes import set_heartbeat
from conformance.checks.failure import expect
from conformance.hudi.table import Options
from conformance.servers.process import wait_until
from conformance.services.clustering import record_index_options
from conformance.services.ledger import SCHEMA, Ledger
from conformance.services.story import Stage, story

BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "2"}
STATISTICS = {
    "hoodie.metadata.index.bloom.filter.enable": "true",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.bloom.index.use.metadata": "true",
}
ONLY_PENDING = {"hoodie.compact.inline.max.delta.commits": "100"}
RETURNING = [0, 18]
"""The least and the greatest key of their file, so that its range must grow to hold them again."""


@story()
def returning_keys(stage: Stage) -> None:
    ledger = with_deletes(stage, "simple", {"hoodie.index.type": "SIMPLE"})
    without_them = dict(ledger.rows)
    plan = hudi_plans(ledger)
    with stage.step("We keep the keys that a completed write and one in flight bring back"):
        ledger.write("upsert", RETURNING[:1])
        with waiting_to_commit(ledger, RETURNING[1:]):
            expect_kept(ledger, 2, "--pending-only")
        ledger.expect_replay()
    with stage.step("As of the compaction, they are still deleted"):
        ledger.expect_rows(ledger.table.rows({"as.of.instant": plan}), "Hudi", without_them)
    with stage.step("The index finds them: Hudi updates one, and deletes the other"):
        update_and_delete(ledger)


@story()
def returning_keys_bloom(stage: Stage) -> None:
    ledger = with_deletes(stage, "bloom", STATISTICS)
    hudi_plans(ledger)
    with stage.step("Bloom filters, key ranges and statistics hold the kept keys"):
        ledger.write("upsert", RETURNING)
        expect_kept(ledger, 2, "--pending-only")
        ledger.expect_lookup("id", ["k0000", "k0018"])
        update_and_delete(ledger)
    with stage.step("Hudi compacts, and its base files hold the replay's rows"):
        ledger.table.compact()
        ledger.expect_rows(ledger.table.rows({"hoodie.datasource.query.type": "read_optimized"}), "Hudi")
    with stage.step("The doctor finds nothing wrong"):
        findings = ledger.serve("doctor")["findings"]
        expect(not [each for each in findings if each["severity"] in ("critical", "high")], f"it found {findings}")


@story()
def returning_keys_undone(stage: Stage) -> None:
    ledger = with_deletes(stage, "simple", {"hoodie.index.type": "SIMPLE"})
    savepoint, saved = ledger.table.instants()[-1]["time"], dict(ledger.rows)
    ledger.serve("savepoint create")
    hudi_plans(ledger)
    with stage.step("A key stays deleted if the write that brought it back fails after our commit"):
        with waiting_to_commit(ledger, RETURNING, fails=True):
            expect_kept(ledger, 2, "--pending-only")
        ledger.expect_replay()
        set_heartbeat(ledger.path, ledger.table.instants()[-1]["time"], expired=True)
        ledger.serve("rollback")
        ledger.expect_replay()
    with stage.step("Hudi writes the keys again"):
        ledger.write("upsert", RETURNING)
        update_and_delete(ledger)
    with stage.step("A restore takes the compaction's log away with its base file"):
        ledger.serve("restore", savepoint)
        ledger.rows = saved
        ledger.expect_replay()
        ledger.write("upsert", RETURNING)
        ledger.serve("compact")
        update_and_delete(ledger)


@story("1.0.2", "1.2.0")
def returning_keys_our_plan(stage: Stage) -> None:
    ledger = with_deletes(stage, "simple", {"hoodie.index.type": "SIMPLE"})
    with stage.step("We plan and commit during a write, which then commits too"):
        with waiting_to_commit(ledger, [*RETURNING, 4, 6]):
            expect_kept(ledger, 2)
        ledger.expect_replay()
    with stage.step("The index finds its keys"):
        update_and_delete(ledger)


@story()
def returning_keys_other_indexes(stage: Stage) -> None:
    for name, options in {"bucket": BUCKETS, "record": record_index_options(stage)}.items():
        with stage.step(f"Under a {name} index, no key needs keeping"):
            ledger = with_deletes(stage, name, options)
            hudi_plans(ledger)
            ledger.write("upsert", RETURNING)
            expect_kept(ledger, 0, "--pending-only", "--index", options["hoodie.index.type"])
            update_and_delete(ledger)
    with stage.step("Under the simple index, Hudi's own compaction doubles the key"):
        ledger = with_deletes(stage, "simple", {"hoodie.index.type": "SIMPLE"})
        hudi_plans(ledger)
        ledger.write("upsert", RETURNING)
        ledger.table.compact(ONLY_PENDING)
        ledger.write("upsert", RETURNING)
        counts = Counter(row["id"] for row in ledger.table.rows())
        expect(counts["k0000"] == 2, f"the key has {counts['k0000']} rows")


def with_deletes(stage: Stage, name: str, options: Options) -> Ledger:
    ledger = Ledger(stage, options={**options, **RETRY_SOON}, name=name)
    if stage.hudi.table_version == 8:
        # With or without a compaction, Hudi 1.0.2 reads a row that follows the `delete` operation only under an int.
        ledger.builder.use_schema(SCHEMA.replace("ts long", "ts int"))
    ledger.write("upsert", range(0, 20, 2))
    ledger.write("delete", [*RETURNING, 8])
    return ledger


def hudi_plans(ledger: Ledger) -> str:
    with ledger.table.write_client({"hoodie.compact.inline.max.delta.commits": "1"}) as client:
        plan = client.scheduleCompaction(ledger.stage.hudi.classes.common.util.Option.empty())
    expect(plan.isPresent(), "no plan")
    return str(plan.get())


def expect_kept(ledger: Ledger, count: int, *flags: str) -> None:
    (receipt,) = ledger.serve("compact", *flags)["receipts"]
    kept = sum(group.get("returningKeys", 0) for group in receipt["fileGroups"])
    expect(kept == count, f"the compaction kept {kept} keys")


def update_and_delete(ledger: Ledger) -> None:
    ledger.write("upsert", RETURNING[:1])
    ledger.write("delete", RETURNING[1:])
    ledger.expect_replay()


@contextmanager
def waiting_to_commit(ledger: Ledger, numbers: list[int], fails: bool = False) -> Iterator[None]:
    """An upsert that has written its logs, and is held by a validator until the block ends."""
    gate = ledger.stage.folder / f"gate-{ledger.writes}"

    def wait() -> int:
        gate.touch()
        while gate.exists():
            time.sleep(0.05)
        return 1

    ledger.stage.hudi.spark.udf.register("wait_at_gate", wait, "int")
    validator = {
        "hoodie.precommit.validators": "org.apache.hudi.client.validator.SqlQuerySingleResultPreCommitValidator",
        "hoodie.precommit.validators.single.value.sql.queries": f"select wait_at_gate()#{0 if fails else 1}",
    }
    with ThreadPoolExecutor(1) as writer:
        # Hudi 0.15.0 validates only a write that has a base file, as a new key gives it.
        write: Future[None] = writer.submit(ledger.write, "upsert", [*numbers, 100 + 2 * ledger.writes], validator)
        try:
            wait_until(lambda: write.done() or gate.exists(), "the write to reach its validator")
            expect(not write.done(), f"the write ended early: {write.done() and write.exception()}")
            yield
        finally:
            gate.unlink(missing_ok=True)
        expect((write.exception() is not None) == fails, f"the write ended with {write.exception()}")
