"""Times a projection against its source, and refreshes against full builds, through the REST API."""

import json
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

from bench.originals import original_of
from bench.reading import timed
from bench.tables import Backlog
from bench.workloads import MAIN, ROWS, Workload
from conformance.product import Laketender
from conformance.service import Service, running

NAME = "derived"
TABLES = [Workload("100-partitions", Backlog(ROWS, partitions=100)), MAIN]
RUNS = 5
REPORT = """SELECT region, status, date_trunc('month', created_at) AS month, count(*) AS orders, sum(amount) AS revenue,
    avg(quantity) AS size, min(amount) AS least, max(amount) AS most FROM orders GROUP BY ALL"""
ASKED = """SELECT status, count(*), sum(amount), round(avg(quantity), 9), min(amount), max(amount) FROM orders
    GROUP BY status ORDER BY status"""
CLEANED = "SELECT id, region, lower(email) AS email, amount, created_at FROM {} WHERE status <> 'returned'"
CHECKSUM = "SELECT count(*), sum(hash(id, region, email, amount, created_at)) FROM ({})"
ROUTES = {"a projection": "/projections/report", "a step": "/pipelines/silver"}


def time_derived(laketender: Laketender, scratch: Path) -> bool:
    """Says whether the answers were right."""
    return all(time_table(laketender, each, scratch / NAME / each.name) for each in TABLES)


def time_table(laketender: Laketender, workload: Workload, folder: Path) -> bool:
    orders = shutil.copytree(original_of(workload), folder / "orders")
    quiet = {"profile": "observe"}
    with running(laketender, folder) as service:
        service.call("POST", "/tables", {"path": str(orders), "name": "orders", "writer": {"timezone": "UTC"}})
        service.call("POST", "/projections", {"name": "report", "sql": REPORT, "paused": True, **quiet})
        target = {"path": str(folder / "silver"), "key": "id", "partitionBy": "region", **quiet}
        step = {"name": "silver", "sql": CLEANED.format("orders"), "target": target, "paused": True}
        service.call("POST", "/pipelines", step)
        # A step's rebuild would write no row, so its first build counts. The process is warm by then.
        builds = {
            "a projection": [refresh(service, ROUTES["a projection"], "rebuild") for _ in range(1 + RUNS)][1:],
            "a step": [refresh(service, ROUTES["a step"], "refresh")],
        }
        slow, _ = timed(lambda: from_source(service, ASKED), 1 + RUNS)
        quick, _ = timed(lambda: service.query(ASKED), 1 + 4 * RUNS)
        refreshes: dict[str, list[Any]] = {title: [] for title in ROUTES}
        for run in range(RUNS):
            changed = change(service, laketender, orders, run, folder)
            for title, route in ROUTES.items():
                refreshes[title].append(refresh(service, route, "refresh"))
        answer = service.query(ASKED)
        sums = [from_source(service, CHECKSUM.format(rows))["rows"] for rows in ("FROM silver", step["sql"])]
        are_right = answer["answeredFrom"] == "report" and answer["rows"] == from_source(service, ASKED)["rows"]

    source, projected = statistics.median(slow[1:]), statistics.median(quick[1:])
    print(f"\n{NAME}, {workload.name}, with {changed} rows changed in one partition")
    verdict(source / projected >= 20, f"a projection answers in {projected:.3f} s and its source in {source:.2f} s")
    for title in ROUTES:
        for unit, field in (("ms", "wallMs"), ("ms of CPU", "cpuMs"), ("bytes read", "bytesRead")):
            part, whole = (statistics.median(each[field] for each in runs[title]) for runs in (refreshes, builds))
            verdict(part <= whole / 10, f"{title} takes {part:,.0f} of {whole:,.0f} {unit}: {part / whole:.1%}")
    are_right &= sums[0] == sums[1] and all(
        each["mode"] == "incremental" for runs in refreshes.values() for each in runs
    )
    print("  The answers agree." if are_right else f"  THE ANSWERS DIFFER: {answer}, {sums}, {refreshes}")
    return bool(are_right)


def verdict(is_met: bool, figure: str) -> None:
    print(f"  {'met   ' if is_met else 'MISSED'} {figure}")


def from_source(service: Service, sql: str) -> Any:
    return service.call("POST", "/query", {"sql": sql, "useProjections": False, "maxRows": 100_000})


def refresh(service: Service, route: str, action: str) -> Any:
    """Each is paused otherwise, so that one runs at a time."""
    last = service.call("GET", route)["lastRefresh"]
    service.call("PATCH", route, {"paused": False})
    service.call("POST", f"{route}/{action}")
    while (found := service.call("GET", route))["lastRefresh"] == last or found["state"] != "current":
        if found["state"] == "failing":
            raise RuntimeError(found["reason"])
        time.sleep(0.5)
    service.call("PATCH", route, {"paused": True})
    return found["lastRefresh"]


def change(service: Service, laketender: Laketender, orders: Path, run: int, folder: Path) -> int:
    """Upserts one in a hundred of a partition's rows, with another amount and status."""
    replaced = "ts + 1000000000 AS ts, (amount * 0.9)::DECIMAL(12,2) AS amount, if(gift, 'returned', 'sent') AS status"
    sql = f"SELECT * REPLACE ({replaced}) FROM orders WHERE region = 'r{run % 4}' AND hash(id) % 100 = {run}"
    found = from_source(service, sql)
    rows = (zip(found["columns"], row, strict=True) for row in found["rows"])
    file = folder / "changes.jsonl"
    file.write_text("".join(json.dumps({k: v for k, v in row if not k.startswith("_hoodie")}) + "\n" for row in rows))
    flags = ["--lock", "filesystem", "--timezone", "UTC", "--index", "SIMPLE"]
    laketender.succeed(["write", str(orders), str(file), *flags])
    return len(found["rows"])
