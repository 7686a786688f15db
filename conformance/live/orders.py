"""The protocol by which a test in Node drives stock Hudi: a line of JSON for each order, and one for its answer."""

import json
import sys
from collections.abc import Callable
from typing import Any

from conformance.checks.steps import STEP_ERRORS, reason_of
from conformance.hudi.session import Hudi


def answer_orders(hudi: Hudi, obey: Callable[[dict[str, Any]], Any]) -> None:
    """Stops Spark when standard input ends."""
    for line in sys.stdin:
        try:
            answer = {"result": obey(json.loads(line))}
        except STEP_ERRORS as error:
            answer = {"error": reason_of(error)}
        hudi.spark.catalog.clearCache()
        print(f"\nanswer: {json.dumps(answer, default=str)}", flush=True)
    hudi.stop()
