"""Stock Hudi doubles keys, the doctor repairs them, and Hudi upserts and deletes those keys on top."""

import json
from collections import Counter

from conformance.cases.builder import COW
from conformance.checks.failure import expect
from conformance.services.clustering import record_index_options
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

RULE = "duplicate-keys"
KEEP_ALL = {"hoodie.combine.before.insert": "false", "hoodie.merge.allow.duplicate.on.inserts": "true"}
BY_EVENT_TIME = {"hoodie.datasource.write.payload.class": "org.apache.hudi.common.model.DefaultHoodieRecordPayload"}


@story()
def duplicate_keys(stage: Stage) -> None:
    ledger = Ledger(stage, options={"hoodie.index.type": "SIMPLE", **BY_EVENT_TIME})
    with stage.step("Hudi's compaction leaves keys only in a log, and its next upsert doubles them"):
        ledger.write("upsert", range(0, 20, 2))
        ledger.write("delete", [2, 4])
        with ledger.table.write_client({"hoodie.compact.inline.max.delta.commits": "1"}) as client:
            expect(client.scheduleCompaction(stage.hudi.classes.common.util.Option.empty()).isPresent(), "no plan")
        ledger.write("upsert", [2, 4])
        ledger.table.compact({"hoodie.compact.inline.max.delta.commits": "100"})
        # The late version of k0004 must lose to the one that is only in the log.
        write_rows(ledger, "upsert", [(2, 4), (4, 1)])
        ledger.rows["k0002"] = row_of(2, 4)
    with stage.step("A bulk insert puts a key twice into one base file"):
        write_rows(ledger, "bulk_insert", [(31, 5), (31, 4), (33, 5)])
        ledger.rows |= {"k0031": row_of(31, 5), "k0033": row_of(33, 5)}
    repair_and_write_on(ledger, ["k0002", "k0004", "k0031"], [2, 4, 31])


@story()
def duplicate_keys_record_index(stage: Stage) -> None:
    ledger = Ledger(stage, COW, record_index_options(stage) | BY_EVENT_TIME)
    with stage.step("Bulk inserts double keys in a partition and across two, and the record index names the losers"):
        ledger.writes = 4
        ledger.write("upsert", range(8))
        late = [row_of(2, 1), row_of(4, 1) | {"region": "west"}, row_of(5, 1)]
        ledger.table.write("bulk_insert", ledger.builder.frame(late), SERVICES_OFF | KEEP_ALL)
    repair_and_write_on(ledger, ["k0002", "k0004", "k0005"], [2, 4, 5])


def write_rows(ledger: Ledger, operation: str, versions: list[tuple[int, int]]) -> None:
    """Writes each row number with an ordering value of its own, and leaves the replay to the caller."""
    ledger.writes += 1
    rows = [row_of(number, ordering) for number, ordering in versions]
    ledger.table.write(operation, ledger.builder.frame(rows).coalesce(1), SERVICES_OFF | KEEP_ALL)


def repair_and_write_on(ledger: Ledger, keys: list[str], numbers: list[int]) -> None:
    stage = ledger.stage
    with stage.step("The doctor counts the rows and keys that Hudi reads"):
        counts = Counter(row["id"] for row in ledger.table.rows())
        doubled = sorted(key for key, count in counts.items() if count > 1)
        expect(doubled == keys, f"Hudi reads {doubled} twice")
        evidence = " ".join(evidence_of(ledger))
        expect(f"{counts.total()} rows for {len(counts)} keys" in evidence, f"the evidence is: {evidence}")
    with stage.step("The repair keeps the row that the merge rule picks"):
        (receipt,) = ledger.serve("doctor", "--fix", RULE)["receipts"]
        expect(receipt["verified"], "the repair was not verified")
        ledger.expect_replay()
        ledger.expect_lookup("id", keys)
    with stage.step("Hudi upserts and deletes those keys, and doubles none"):
        ledger.write("upsert", numbers[1:])
        ledger.write("delete", numbers[:2])
        ledger.expect_replay()
        expect(evidence_of(ledger) == [], "the doctor finds duplicate keys again")


def evidence_of(ledger: Ledger) -> list[str]:
    report = json.loads(ledger.stage.laketender.succeed(["doctor", ledger.table.base_path, "--timezone", "UTC"]))
    expect(report["unchecked"] == [], f"rules did not run: {report['unchecked']}")
    return [finding["evidence"] for finding in report["findings"] if finding["rule"] == RULE]
