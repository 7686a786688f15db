"""Upserts a folder's JSON Lines with Hudi's Spark writer, a file a commit, and compares the table with ours.

Arguments: the folder, whose first file loads the keys, and our table. It prints its figures as JSON.
"""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.measure import cpu_seconds, peak_rss_bytes, with_hudi
from bench.tables import KEYS
from bench.verify import checksum
from conformance.hudi.session import Hudi
from conformance.hudi.table import WRITE, HudiTable


def time_upserts(records: Path, ours: Path, scratch: Path, hudi: Hudi) -> dict[str, object]:
    pid = hudi.jvm.java.lang.ProcessHandle.current().pid()
    table = HudiTable(hudi, scratch / "orders", KEYS | {WRITE + "table.type": "MERGE_ON_READ"})
    stored = hudi.spark.read.format("hudi").load(str(ours))
    schema = stored.drop(*(name for name in stored.columns if name.startswith("_hoodie_"))).schema

    def upsert(files: list[Path]) -> float:
        started = time.monotonic()
        for file in files:
            table.write("upsert", hudi.spark.read.json(str(file), schema), {"hoodie.compact.inline": "false"})
        return time.monotonic() - started

    first, *rest = sorted(records.iterdir())
    load_seconds, cpu_before = upsert([first]), cpu_seconds(pid)
    seconds = upsert(rest)
    taken = {"seconds": seconds, "cpu": cpu_seconds(pid) - cpu_before, "mib": peak_rss_bytes(pid) / 2**20}
    rows_of = partial(checksum, hudi, query_type="snapshot", ignored=["_hoodie_commit_time", "_hoodie_commit_seqno"])
    rows = {"rows": rows_of(table.path), "ourRows": rows_of(ours)}
    return {"loadSeconds": load_seconds, **taken, **rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="laketender-") as folder:
        work = partial(time_upserts, Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
        print(json.dumps(with_hudi(work, Path(folder))))
