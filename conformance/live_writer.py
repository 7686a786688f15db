"""A stock Spark writer for tests of the service. It obeys lines of JSON on standard input, and answers each."""

import json
import sys
from pathlib import Path

from conformance.bundles import bundle
from conformance.checks.steps import STEP_ERRORS, reason_of
from conformance.hudi.session import start_hudi
from conformance.product import Laketender
from conformance.services.ledger import Ledger
from conformance.services.story import Stage


def main(release: str, folder: Path) -> None:
    stage = Stage(start_hudi(release, bundle(release), folder), Laketender(), folder)
    ledgers: dict[str, Ledger] = {}
    for line in sys.stdin:
        order = json.loads(line)
        if order["table"] not in ledgers:
            ledgers[order["table"]] = Ledger(stage, name=order["table"])
        ledger = ledgers[order["table"]]
        try:
            if "upsert" in order:
                ledger.write("upsert", range(order["upsert"]), order.get("options"))
            else:
                ledger.expect_replay()
            print("answer: ok", flush=True)
        except STEP_ERRORS as error:
            print(f"answer: {reason_of(error)}", flush=True)
    stage.hudi.stop()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
