"""A model of a Flink job, for the test that drives it from Node. It obeys lines of JSON, as live_writer.py does."""

import json
import sys
from pathlib import Path
from typing import Any

from conformance.bundles import bundle
from conformance.checks.steps import STEP_ERRORS, reason_of
from conformance.hudi.session import start_hudi
from conformance.live.flink_model import FlinkModel


def main(release: str, folder: Path, path: Path, feed: Path) -> None:
    hudi = start_hudi(release, bundle(release), folder)
    model = FlinkModel(hudi, path, feed, {"hoodie.metadata.enable": "true"})
    for line in sys.stdin:
        order = json.loads(line)
        answer: dict[str, Any]
        try:
            answer = {"result": getattr(model, order["step"])(*order["arguments"])}
        except STEP_ERRORS as error:
            answer = {"error": reason_of(error)}
        print(f"\nanswer: {json.dumps(answer)}", flush=True)
    model.die()
    hudi.stop()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
