"""The native writer and stock Hudi take turns, under each index and on each type of table."""

from conformance.cases.builder import COW, MODEL, MOR
from conformance.checks.failure import expect
from conformance.hudi.table import WRITE, HudiTable
from conformance.releases import ALL
from conformance.services.shared_ledger import GLOBAL, SharedLedger, index_options
from conformance.services.story import Stage, Tell, story

CREATING = ("0.15.0", "1.2.0")
INDEXES = ("bloom", "simple", "global_bloom", "bucket", "record")
IN_SAMPLE = {"writer_ours_bloom_mor": ("1.2.0",)}
ON_1_1 = ("writer_ours_bloom_mor", "writer_theirs_record_cow")


def on_our_table(stage: Stage, ledger: SharedLedger, index: str) -> None:
    with stage.step("Hudi reads the table that we create and change"):
        ledger.ours("bulk-insert", range(40))
        we_change(ledger, index)
        ledger.expect_replay()
    hudi_upserts(stage, ledger)
    with stage.step("We upsert on top of Hudi's write"):
        ledger.ours("upsert", range(30, 70, 3))
        if ledger.table.options["hoodie.datasource.write.table.type"] == MOR:
            ledger.ours("upsert", range(30, 70, 6))
            expect(ledger.table.compact(), "Hudi found nothing to compact")
        ledger.expect_replay()


def on_their_table(stage: Stage, ledger: SharedLedger, index: str) -> None:
    with stage.step("Hudi reads our changes to its table"):
        ledger.write("upsert", range(40))
        ledger.write("upsert", range(0, 40, 5))
        we_change(ledger, index)
        ledger.expect_replay()
        ledger.expect_lookup("note", [f"write {ledger.writes}"])
    hudi_upserts(stage, ledger)


def we_change(ledger: SharedLedger, index: str) -> None:
    ledger.ours("upsert", range(35, 50))
    ledger.ours("delete", [1, 2, 3, 48])
    if index in GLOBAL:
        ledger.ours("upsert", [4, 7], region="north")
        ledger.ours("upsert", [4, 7])
    ledger.ours("upsert", [2, *range(10, 20)])
    ledger.ours("upsert", [3], ts=0)


def hudi_upserts(stage: Stage, ledger: SharedLedger) -> None:
    with stage.step("Hudi upserts without doubling a key"):
        # Hudi 1.0.2 cannot read its own re-insert after a logged delete, whoever wrote that.
        gone = (1, 48) if stage.hudi.table_version == 8 else ()
        ledger.write("upsert", [number for number in range(1, 60) if number not in gone])
        ledger.expect_replay()


@story(*CREATING)
def writer_extreme_values(stage: Stage) -> None:
    """Infinite dates and times, and a negative zero, as a step can give them."""
    path, file = stage.folder / "extremes", stage.folder / "extremes.csv"
    version = stage.hudi.table_version
    options = {
        "hoodie.table.name": "extremes",
        "hoodie.index.type": "BLOOM",
        WRITE + "table.type": COW,
        WRITE + "recordkey.field": "id",
        WRITE + "precombine.field": "ts",
        WRITE + "partitionpath.field": "",
        **({WRITE + "payload.class": f"{MODEL}DefaultHoodieRecordPayload"} if version == 6 else {}),
    }
    table = HudiTable(stage.hudi, path, options)
    wanted = [(1, 2**31 - 1, 2**63 - 1, "-0.0"), (2, 1 - 2**31, 1 - 2**63, "0.0")]

    def expect_extremes() -> None:
        values = ("id", "unix_date(day)", "unix_micros(moment)", "string(x)")
        found = sorted(map(tuple, table.frame({}).where("id < 3").selectExpr(*values).collect()))
        expect(found == wanted, f"Hudi reads {found}")

    with stage.step("Hudi reads them as the extremes of their types"):
        file.write_text("id,ts,day,moment,x\n1,1,infinity,infinity,-0.0\n2,1,-infinity,-infinity,0.0\n")
        design = ["--key", "id", "--ordering", "ts", "--type", "cow", "--table-version", str(version)]
        types = ["--column", "day:date", "--column", "moment:timestamp"]
        stage.laketender.succeed(["write", str(path), str(file), *design, *types])
        expect_extremes()
    with stage.step("Hudi rewrites their file, and keeps them"):
        added = "SELECT 3L id, 1L ts, date'2024-01-01' day, timestamp'2024-01-01' moment, 1.5D x"
        table.write("upsert", stage.hudi.spark.sql(added))
        # Hudi's own file names no calendar, so Spark must be told it for any ancient date, as -infinity is.
        calendar = "spark.sql.parquet.datetimeRebaseModeInRead"
        stage.hudi.spark.conf.set(calendar, "CORRECTED")
        try:
            expect_extremes()
        finally:
            stage.hudi.spark.conf.unset(calendar)
        days = sorted(row["day"] for row in stage.laketender.read(path))
        expect(days == ["-infinity", "2024-01-01", "infinity"], f"we read {days}")


def register(owner: str, index: str, kind: str) -> None:
    def tell(stage: Stage) -> None:
        ledger = SharedLedger(stage, kind, index_options(stage, index))
        (on_our_table if owner == "ours" else on_their_table)(stage, ledger, index)

    named: Tell = tell
    named.__name__ = f"writer_{owner}_{index}_{'mor' if kind == MOR else 'cow'}"
    releases = (*(CREATING if owner == "ours" else ALL), *(["1.1.1"] if named.__name__ in ON_1_1 else []))
    story(*releases, sample=IN_SAMPLE.get(named.__name__, ()))(named)


for each_index in INDEXES:
    for each_kind in (MOR, COW):
        for each_owner in ("ours", "theirs"):
            register(each_owner, each_index, each_kind)
