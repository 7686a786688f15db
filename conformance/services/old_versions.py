"""Table version 5, and the Kryo delete blocks of Hudi before 0.14. Hudi 0.15.0 reads both, and can write both."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.cases.builder import MOR
from conformance.checks import disk
from conformance.checks.failed_writes import reject, set_heartbeat
from conformance.checks.failure import expect
from conformance.hudi.session import Hudi
from conformance.hudi.table import HudiTable
from conformance.rows import format_rows
from conformance.services.ledger import SCHEMA, SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

KRYO_ARRAY = b"[Lorg.apache.hudi.common.model.DeleteRecord"


@story("0.15.0")
def kryo_deletes(stage: Stage) -> None:
    """A table as an upgrade from version 5 leaves it, with ordered deletes that win and that lose."""
    ledger = Ledger(stage)
    ledger.builder.use_schema(f"{SCHEMA}, _hoodie_is_deleted boolean")

    def delete(numbers: range, ts: int) -> None:
        rows = [{**row_of(number, ts), "_hoodie_is_deleted": True} for number in numbers]
        ledger.table.write("upsert", ledger.builder.frame(rows), SERVICES_OFF)

    with stage.step("Hudi writes Kryo delete blocks, and then an Avro one"):
        with kryo_blocks(stage.hudi):
            ledger.write("insert", range(20))
            ledger.write("upsert", range(10))
            delete(range(4), 1)
            delete(range(4, 8), 3)
        ledger.write("delete", [19])
        for number in range(4, 8):
            del ledger.rows[row_of(number, 0)["id"]]
        expect(kryo_logs(ledger.path), "no log has a Kryo block")
        ledger.expect_replay()
    with stage.step("We compact"):
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        ledger.expect_replay()


@story("0.15.0")
def table_version_5(stage: Stage) -> None:
    ledger = Ledger(stage, MOR)
    with stage.step("Hudi writes logs in the format of version 5"), kryo_blocks(stage.hudi):
        ledger.write("insert", range(20))
        ledger.write("upsert", range(10, 30))
        ledger.write("delete", [1, 2, 12])
        set_heartbeat(ledger.path, reject(ledger, range(4, 8)), expired=True)
        # Hudi's downgrade would compact the logs and delete the metadata table.
        for path in (ledger.path, ledger.path / disk.METADATA_TABLE):
            HudiTable(stage.hudi, path, {}).set_properties({"hoodie.table.version": "5"})
    with stage.step("We roll back and compact"):
        expect(ledger.serve("rollback")["receipts"], "we rolled nothing back")
        ledger.expect_replay()
        expect(ledger.serve("compact")["receipts"], "we compacted nothing")
        ledger.expect_replay()
    with stage.step("Hudi reads our Kryo delete block"):
        before = kryo_logs(ledger.path)
        file = stage.folder / "rows.jsonl"
        file.write_text(format_rows([ledger.rows.pop(key) for key in ("k0003", "k0020")]), encoding="utf-8")
        ledger.serve("write", str(file), "--op", "delete", "--index", "bloom")
        expect(kryo_logs(ledger.path) > before, "we wrote no Kryo block")
        ledger.expect_replay()
    with stage.step("We cluster, clean, compact the metadata table and archive"):
        expect(ledger.serve("cluster", "--sort-by", "amount")["receipts"], "we clustered nothing")
        expect(ledger.serve("clean", "--keep-versions", "1")["receipts"], "we cleaned nothing")
        ledger.serve("metadata", "--force")
        expect(disk.completed(ledger.path / disk.METADATA_TABLE, "commit"), "the metadata table was not compacted")
        ledger.serve("archive", "--keep-min", "2", "--keep-max", "3")
        ledger.expect_replay()
        expect(version_of(ledger) == 5, "the table has left version 5")
    with stage.step("Hudi upgrades the table, writes and compacts"):
        ledger.write("upsert", range(0, 34, 3))
        expect(version_of(ledger) == 6 and ledger.table.compact(), "Hudi did not upgrade and compact")
        ledger.expect_replay()


@contextmanager
def kryo_blocks(hudi: Hudi) -> Iterator[None]:
    """Hudi keeps its Kryo writer for blocks of version 2, and takes the version from a static field."""
    block = hudi.jvm.java.lang.Class.forName("org.apache.hudi.common.table.log.block.HoodieLogBlock")
    version = block.getField("version")
    usual = version.getInt(None)
    version.setInt(None, 2)
    try:
        yield
    finally:
        version.setInt(None, usual)


def kryo_logs(table: Path) -> set[Path]:
    return {log for log in table.glob("*/.*.log.*") if KRYO_ARRAY in log.read_bytes()}


def version_of(ledger: Ledger) -> int:
    return int(ledger.table.meta_client().getTableConfig().getTableVersion().versionCode())
