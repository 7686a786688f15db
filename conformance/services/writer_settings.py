"""Stock Hudi under the settings that the service hands out."""

from typing import Any

from conformance.checks.failure import expect
from conformance.service import running
from conformance.services.ledger import SCHEMA, Ledger, row_of
from conformance.services.story import Stage, story

SCHEMA_ON_READ = {"hoodie.schema.on.read.enable": "true"}


@story()
def alter_table(stage: Stage) -> None:
    # ALTER TABLE names a decimal's Avro type after the catalog's name, which must so be the table's own.
    name = "altered"
    ledger = Ledger(stage, options=SCHEMA_ON_READ, name=name)
    with stage.step("Hudi writes with our settings, and we compact"):
        ledger.write("insert", range(10))
        advice = advice_for(ledger)
        ledger.table.options |= advice["settings"]
        ledger.write("upsert", range(4))
        ledger.serve("compact")
        ledger.write("upsert", range(2, 6))
    with stage.step("ALTER TABLE adds a column in a session that has our statements"):
        session = stage.hudi.spark.newSession()
        session.sql(f"create table {name} using hudi location '{ledger.path}'")
        session.sql("set hoodie.schema.on.read.enable=true")
        for statement in advice["alterTable"].splitlines():
            session.sql(statement)
        session.sql(f"alter table {name} add columns (tip double)")
        pending = ledger.table.meta_client().getActiveTimeline().filterInflightsAndRequested()
        expect(pending.empty(), f"it left {pending.getInstants()} pending")
    with stage.step("Hudi writes the new column, we compact, and Hudi writes on top"):
        ledger.builder.use_schema(f"{SCHEMA}, tip double")
        ledger.rows = {key: {**row, "tip": None} for key, row in ledger.rows.items()}
        tip(ledger, range(4, 8), 10)
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        ledger.expect_replay()
        tip(ledger, range(6, 12), 11)
        ledger.expect_replay()


@story("1.0.2", "1.2.0")
def pinned_version(stage: Stage) -> None:
    ledger = Ledger(stage)
    with stage.step("A newer Hudi with our settings leaves a table at version 6"):
        ledger.write("insert", range(10), {"hoodie.write.table.version": "6"})
        ledger.table.options |= advice_for(ledger)["settings"]
        ledger.write("upsert", range(4))
        ledger.write("upsert", range(2, 6))
        for folder in (".hoodie", ".hoodie/metadata/.hoodie"):
            properties = (ledger.path / folder / "hoodie.properties").read_text().splitlines()
            expect("hoodie.table.version=6" in properties, f"the version in {folder} has changed")
        ledger.expect_replay()


def advice_for(ledger: Ledger) -> Any:
    with running(ledger.stage.laketender, ledger.stage.folder) as service:
        lock = {"provider": "filesystem"}
        table = service.call("POST", "/tables", {"path": ledger.table.base_path, "name": "t", "lock": lock})
        return service.call("GET", f"/tables/{table['id']}/writer-settings")


def tip(ledger: Ledger, numbers: range, write: int) -> None:
    rows = [{**row_of(number, write), "tip": 1.5} for number in numbers]
    ledger.table.write("upsert", ledger.builder.frame(rows))
    ledger.rows |= {row["id"]: row for row in rows}
