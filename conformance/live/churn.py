"""A writer that never pauses, and a reader beside it."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from conformance.checks.failure import expect
from conformance.checks.steps import STEP_ERRORS, reason_of
from conformance.hudi.table import Options
from conformance.rows import Row
from conformance.services.ledger import Ledger, by_key, differing
from conformance.services.planning_readers import rows_listed_first

EAST = range(0, 600, 2)
READ_EVERY_SECONDS = 5


def churn(ledger: Ledger, writes: int, options: Options, seed: str) -> dict[str, Any]:
    """Upserts and deletes in the partition `east`. A write that fails stays out of the replay."""
    draw = random.Random(seed)
    states = [dict(ledger.rows)]
    failures: list[str] = []
    over = Event()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_until, over, ledger, states)
        try:
            for number in range(writes):
                operation = "delete" if number % 4 == 2 else "upsert"
                chosen = draw.sample(EAST, 20)
                try:
                    ledger.write(operation, chosen, {"hoodie.table.services.enabled": "true", **options})
                    states.append(dict(ledger.rows))
                except STEP_ERRORS as error:
                    failures.append(reason_of(error))
        finally:
            over.set()
        snapshots = reading.result()
    for first, last, rows in snapshots:
        # A write is visible just before it is acknowledged.
        wrong = min((differing(rows, state) for state in states[first : last + 2]), key=len)
        expect(not wrong, f"a read during writes {first} to {last} has {len(wrong)} wrong keys, such as {wrong[:5]}")
    return {"acknowledged": len(states) - 1, "failures": failures, "reads": len(snapshots)}


def read_until(over: Event, ledger: Ledger, states: list[dict[str, Row]]) -> list[tuple[int, int, dict[str, Row]]]:
    """Each snapshot, after the numbers of the last acknowledged write as it began and as it ended."""
    snapshots = []
    while not over.is_set():
        first = len(states) - 1
        found = rows_listed_first(ledger.stage, ledger.table.frame({"hoodie.metadata.enable": "true"}))
        snapshots.append((first, len(states) - 1, by_key(found, "A reader")))
        over.wait(READ_EVERY_SECONDS)
    return snapshots
