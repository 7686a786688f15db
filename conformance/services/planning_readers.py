"""Readers plan queries through the metadata table without a pause, while we replace a partition's files."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from threading import Event

from conformance.checks.failure import expect
from conformance.services.ledger import REGIONS, Ledger
from conformance.services.story import Stage, story

READERS = 8
CLUSTERINGS = 40


@story()
def planning_readers(stage: Stage) -> None:
    ledger = Ledger(stage)
    ledger.write("upsert", range(200))
    over = Event()
    with stage.step("No query loses a partition to our commit"), ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(plan_until, over, ledger) for _ in range(READERS)]
        try:
            for number in range(CLUSTERINGS):
                result = ledger.serve("cluster", "--partition", "west", "--sort-by", "id" if number % 2 else "amount")
                expect(result["status"] == "done", f"clustering {number} had nothing to do")
        finally:
            over.set()
        plans = [plan for reader in readers for plan in reader.result()]
        expect(len(plans) > CLUSTERINGS, f"only {len(plans)} queries were planned")
        short = [plan for plan in plans if plan != set(REGIONS)]
        expect(not short, f"{len(short)} of {len(plans)} queries lacked a partition")
    with stage.step("The rows are those of the replay"):
        ledger.expect_replay()


def plan_until(over: Event, ledger: Ledger) -> list[set[str]]:
    """The partitions in which each query would read files."""
    plans = []
    while not over.is_set():
        files = ledger.table.frame({"hoodie.metadata.enable": "true"}).inputFiles()
        plans.append({PurePath(file).parent.name for file in files})
    return plans
