"""Stock Hudi, for the tests that drive it from Node. It obeys lines of JSON on standard input, and answers each."""

import sys
from pathlib import Path
from typing import Any

from conformance.bundles import bundle
from conformance.hudi.session import start_hudi
from conformance.live.churn import churn
from conformance.live.orders import answer_orders
from conformance.live.stream import begin_stream, stream
from conformance.live.verdict import judge
from conformance.product import Laketender
from conformance.services.ledger import Ledger
from conformance.services.story import Stage


def main(release: str, folder: Path) -> None:
    stage = Stage(start_hudi(release, bundle(release), folder), Laketender(), folder)
    ledgers: dict[str, Ledger] = {}
    answer_orders(stage.hudi, lambda order: obey(order, stage, ledgers))


def obey(order: dict[str, Any], stage: Stage, ledgers: dict[str, Ledger]) -> Any:
    if "fixture" in order:
        return judge(stage, order["fixture"], Path(order["path"]), order["steps"])
    if order["table"] not in ledgers:
        ledgers[order["table"]] = Ledger(stage, name=order["table"])
    ledger = ledgers[order["table"]]
    if "upsert" in order:
        return ledger.write("upsert", range(order["upsert"]), order.get("options"))
    if "beginStream" in order:
        return begin_stream(ledger)
    if "stream" in order:
        return stream(ledger, order["stream"], order["pasted"], order["seed"])
    if "churn" in order:
        return churn(ledger, order["churn"], order["options"], order["seed"])
    return ledger.expect_replay()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
