"""An ingestion's commits, which carry its position and may have no file, as stock Hudi sees them."""

import time

from conformance.cases.builder import MODEL, MOR
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE, HudiTable
from conformance.product import TIME_LIMIT_SECONDS
from conformance.service import Service, running
from conformance.services.ledger import SHARED_LOCK, by_key
from conformance.services.story import Stage, story
from conformance.services.writer import CREATING

ORDERS = 2000
"""The sample stream makes so many, and then changes them."""
ITS_OWN_VERSION = 10**9


@story(*CREATING)
def writer_ingestion(stage: Stage) -> None:
    with running(stage.laketender, stage.folder) as service:
        with stage.step("Hudi reads an ingestion's table, and upserts into it"):
            route, table = ingest(stage, service, "orders", ORDERS + 100, {})
            await_state(service, route, "records", ORDERS + 100)
            upsert_first_order(table)
            expect_orders(stage, table, ORDERS)
        with stage.step("The ingestion goes on from its position, on top of Hudi's write"):
            service.call("PATCH", route, {"source": {"records": ORDERS + 200}})
            await_state(service, route, "records", ORDERS + 200)
            newest = sorted(row["version"] for row in table.rows())[-2]
            expect(newest >= ORDERS + 198, f"the stream's newest version is {newest}")
            expect_orders(stage, table, ORDERS)
        with stage.step("Hudi writes on top of a commit that has only a position"):
            route, table = ingest(stage, service, "rejected", 5, {"state": "boolean"})
            await_state(service, route, "deadLetters", 5)
            await_state(service, route, "records", 0)
            expect(table.rows() == [], "Hudi finds rows where every record was rejected")
            upsert_first_order(table)
            expect_orders(stage, table, 1)


def ingest(stage: Stage, service: Service, name: str, records: int, columns: dict[str, str]) -> tuple[str, HudiTable]:
    path = stage.folder / name
    design = {"key": "id", "ordering": "version", "partitionBy": "region", "tableVersion": stage.hudi.table_version}
    body = {
        "name": name,
        "source": {"kind": "sample", "records": records, "recordsPerSecond": 100},
        "target": {"path": str(path), "profile": "observe", "columns": columns, **design},
        "commitSeconds": 1,
    }
    options = {
        "hoodie.table.name": name,
        "hoodie.index.type": "BLOOM",
        WRITE + "table.type": MOR,
        WRITE + "recordkey.field": "id",
        WRITE + "precombine.field": "version",
        WRITE + "partitionpath.field": "region",
        **({WRITE + "payload.class": f"{MODEL}DefaultHoodieRecordPayload"} if stage.hudi.table_version == 6 else {}),
        **SHARED_LOCK,
    }
    return f"/ingestions/{service.call('POST', '/ingestions', body)['id']}", HudiTable(stage.hudi, path, options)


def await_state(service: Service, route: str, field: str, value: int) -> None:
    """Also waits for a first commit."""
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    while (state := service.call("GET", route))[field] != value or not state["lastCommit"]:
        expect(not state["lastError"] and time.monotonic() < deadline, f"the ingestion is at {state}")
        time.sleep(0.2)


def upsert_first_order(table: HudiTable) -> None:
    given = {"id": "'order-0000'", "version": str(ITS_OWN_VERSION), "region": "'east'"}
    fields = [field for field in table.frame({}).schema if not field.name.startswith("_hoodie_")]
    values = (f"cast({given.get(each.name, 'null')} as {each.dataType.simpleString()}) {each.name}" for each in fields)
    table.write("upsert", table.hudi.spark.sql(f"select {', '.join(values)}"))


def expect_orders(stage: Stage, table: HudiTable, count: int) -> None:
    rows = by_key(table.rows(), "Hudi")
    expect(len(rows) == count, f"Hudi reads {len(rows)} of {count} orders")
    expect(rows["order-0000"]["version"] == ITS_OWN_VERSION, "Hudi's upsert is lost")
    expect(rows == by_key(stage.laketender.read(table.path), "Laketender"), "we read other rows than Hudi")
