"""The Spark engine: each command starts a real spark-submit, so the services are spread over the releases."""

import json
import shutil
import signal
import subprocess
from datetime import datetime, timezone
from typing import Any

from conformance.bundles import bundle
from conformance.cases.builder import COW, MODEL, MOR
from conformance.checks import disk, failed_writes
from conformance.checks.failure import expect
from conformance.hudi.installation import SPARK_HOME, await_that, spark_configured, standalone_cluster
from conformance.hudi.table import WRITE, Options
from conformance.product import compact_arguments
from conformance.services.clustering import SKIPPING_INDEXES, hudi_plans_clustering, record_index_options
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

COMPACT_METADATA = {"hoodie.metadata.compact.max.delta.commits": "1"}
OWN_PAYLOAD = """package example;
import org.apache.avro.generic.GenericRecord;
import org.apache.hudi.common.util.Option;
public class OwnPayload extends org.apache.hudi.common.model.FirstValueAvroPayload {
  public OwnPayload(GenericRecord record, Comparable ordering) { super(record, ordering); }
  public OwnPayload(Option<GenericRecord> record) { super(record); }
}
"""


@story(sample=("0.15.0",))
def spark_custom_payload(stage: Stage) -> None:
    ledger = Ledger(stage, MOR, {**every_index(stage), **custom_payload(stage)})
    with stage.step("Hudi writes with a payload class that we do not know"):
        write_updates_that_lose(ledger)
        expect(
            {"record_index", "bloom_filters", "column_stats"} <= {*disk.metadata_partitions(ledger.path)}, "no index"
        )
    with stage.step("The native engine refuses, and so does auto without Spark"):
        before = disk.fingerprint(ledger.path)
        for engine in ("native", "auto"):
            result = stage.laketender.run([*compact_arguments(ledger.path), "--engine", engine])
            expect(result.returncode == 3 and "not supported" in result.stderr, f"{engine} said {result.stderr}")
        expect(disk.fingerprint(ledger.path) == before, "a refusal has changed the table")
    with stage.step("Auto compacts on Spark, and leaves the version and the indexes as they were"):
        outcome = on_spark(ledger, "compact", engine="auto")
        expect("native engine refused" in outcome["engineReason"], f"the reason is {outcome['engineReason']}")
        expect_compacted(ledger, outcome, "keys")
    with stage.step("Hudi writes, and looks rows up through its indexes"):
        ledger.write("upsert", range(30, 34))
        ledger.expect_lookup("id", ["k0001", "k0012", "k0033"])
        ledger.expect_lookup("note", ["write 1"])


@story("0.15.0")
def spark_services_mor(stage: Stage) -> None:
    ledger = written(stage, MOR)
    cluster(ledger)
    roll_back(ledger)
    restore(ledger, rebuilds=False)


@story("1.0.2")
def spark_services_cow(stage: Stage) -> None:
    ledger = written(stage, COW)
    cluster(ledger, planned_by_hudi=True)
    clean(ledger)
    archive(ledger)


@story("1.2.0")
def spark_services_indexed(stage: Stage) -> None:
    ledger = written(stage, MOR)
    cluster(ledger)
    clean(ledger)
    restore(ledger, rebuilds=True)


@story("0.15.0")
def spark_newer_bundle(stage: Stage) -> None:
    ledger = written(stage, MOR)
    with stage.step("The bundle of 1.2.0 compacts, since the plan is above the limit of auto"):
        outcome = on_spark(ledger, "compact", "--spark-above", "1KB", engine="auto", release="1.2.0")
        expect("above the limit" in outcome["engineReason"], f"the reason is {outcome['engineReason']}")
        expect_compacted(ledger, outcome, "footers")
        write_on(ledger)
    roll_back(ledger, release="1.2.0")


@story("0.15.0")
def spark_standalone(stage: Stage) -> None:
    if shutil.which("javac") is None:
        stage.skip("A standalone cluster compacts with the user's jar", "building that jar needs javac")
        return
    ledger = Ledger(stage, MOR, custom_payload(stage))
    with stage.step("Hudi writes"):
        write_updates_that_lose(ledger)
    with stage.step("A standalone cluster compacts with a payload class from the user's jar"):
        # The judge's JVM is running without that jar, so the table names the class only for this command.
        properties = ledger.path / ".hoodie" / "hoodie.properties"
        properties.with_name(".hoodie.properties.crc").unlink()
        original = properties.read_text()
        properties.write_text(original.replace(MODEL + "FirstValueAvroPayload", "example.OwnPayload"))
        with standalone_cluster(stage.folder) as master:
            flags = ["--spark-master", master, "--spark-jar", own_payload_jar(stage)]
            outcome = on_spark(ledger, "compact", *flags, engine="auto")
        properties.write_text(original)
        spark = outcome["receipts"][0]["spark"]
        expect("example.OwnPayload" in outcome["engineReason"] and spark["master"] == master, f"{outcome}")
        log = (stage.folder / "work" / spark["applicationId"] / "0" / "stderr").read_text()
        expect("own-payload.jar" in log, "the worker's executor did not fetch the jar")
        expect_compacted(ledger, outcome, "keys")


@story("1.2.0")
def spark_cancel(stage: Stage) -> None:
    ledger = written(stage, MOR, {})
    files, log = disk.base_files(ledger.path), stage.folder / "command.log"
    with stage.step("A compaction is cancelled once Hudi has begun to write"), spark_configured(stage.hudi.release):
        arguments = stage.laketender.command([*compact_arguments(ledger.path), "--engine", "spark"])
        with log.open("w") as output, subprocess.Popen(arguments, stdout=output, stderr=output) as command:
            try:
                await_that(lambda: any((ledger.path / ".hoodie/.temp").rglob("*.marker.*")), command, "Hudi wrote")
                (group,) = (pid for pid, parent, _ in live_processes() if parent == command.pid)
            finally:
                command.send_signal(signal.SIGTERM)
        expect(command.returncode == 1 and "Stopped by SIGTERM" in log.read_text(), log.read_text()[-400:])
        expect("spark: " in log.read_text(), "Spark's log was not passed on")
    with stage.step("No process, plan or file of it is left"):
        expect(all(each != group for _, _, each in live_processes()), "a process of Spark's is still running")
        expect(all(instant["state"] == "COMPLETED" for instant in ledger.table.instants()), "an instant is pending")
        expect(disk.base_files(ledger.path) == files, "a base file of the attempt is left")
    with stage.step("The native engine compacts instead"):
        expect(ledger.serve("compact", "--engine", "native")["status"] == "done", "nothing was compacted")
        ledger.expect_replay()


@story("1.0.2")
def spark_trial_compaction(stage: Stage) -> None:
    # Only the file group of the first write has a log.
    try_both_engines(written(stage, MOR, {}), "--partition", "east", expected=10)


@story("1.2.0")
def spark_trial_clustering(stage: Stage) -> None:
    try_both_engines(written(stage, MOR, {}), "--service", "clustering", "--sort-by", "amount", expected=30)


def try_both_engines(ledger: Ledger, *flags: str, expected: int) -> None:
    stage = ledger.stage
    with stage.step("Both engines give the same rows, and the table is untouched"):
        before = disk.fingerprint(ledger.path)
        with spark_configured(stage.hudi.release):
            report = json.loads(stage.laketender.succeed(["trial", str(ledger.path), "--json", *flags]))
        rows = (report["status"], report["native"]["rows"], report["spark"]["rows"])
        expect(rows == ("same", expected, expected), f"the report is {report}")
        expect(disk.fingerprint(ledger.path) == before, "the trial has changed the table")


def cluster(ledger: Ledger, planned_by_hudi: bool = False) -> None:
    with ledger.stage.step("Spark clusters, and Hudi writes through its record index"):
        planned = hudi_plans_clustering(ledger) if planned_by_hudi else None
        order = ["--sort-by", "amount,ts", "--layout", "zorder"]
        (receipt,) = on_spark(ledger, "cluster", *(["--pending-only"] if planned else order))["receipts"]
        expect(receipt["verification"] == {"method": "merge", "when": "after-commit"}, f"the receipt is {receipt}")
        expect(receipt["rows"] == len(ledger.rows) and planned in (None, receipt["instant"]), f"{receipt}")
        expect(not any(ledger.path.glob(".hoodie/.laketender/unverified/*")), "cleaning is still held")
        if not planned:
            expect(not ledger.serve("cluster", *order, "--dry-run")["plans"], "the files would be sorted again")
        write_on(ledger)


def clean(ledger: Ledger) -> None:
    with ledger.stage.step("Spark cleans what the dry run lists, and spares a write that has no heartbeat"):
        action = "deltacommit" if ledger.table.options[WRITE + "table.type"] == MOR else "commit"
        begun = disk.timeline_folder(ledger.path) / f"{datetime.now(timezone.utc):%Y%m%d%H%M%S}000.{action}.requested"
        begun.touch()
        (plan,) = on_spark(ledger, "clean", "--keep-versions", "1", "--dry-run")["plans"]
        before = set(disk.base_files(ledger.path))
        (receipt,) = on_spark(ledger, "clean", "--keep-versions", "1")["receipts"]
        gone = {str(file.relative_to(ledger.path)) for file in before - set(disk.base_files(ledger.path))}
        expect(gone and gone == {path for path in plan["paths"] if path.endswith(".parquet")}, f"{gone} are gone")
        expect(receipt["instant"] in disk.completed(ledger.path, "clean"), "the clean is not complete")
        expect(begun.exists(), "the pending write was rolled back")
        begun.unlink()
        expect_rows(ledger)


def roll_back(ledger: Ledger, release: str | None = None) -> None:
    with ledger.stage.step("Spark rolls back a failed write, and Hudi writes its keys"):
        failed = failed_writes.reject(ledger, [0, 1, 100, 101])
        failed_writes.set_heartbeat(ledger.path, failed, expired=True)
        (receipt,) = on_spark(ledger, "rollback", release=release)["receipts"]
        expect(receipt["removedInstants"] == [failed], f"the receipt is {receipt}")
        expect(not [file for file in disk.base_files(ledger.path) if failed in file.name], "a file of it is left")
        ledger.write("upsert", [0, 100])
        expect_rows(ledger)


def archive(ledger: Ledger) -> None:
    with ledger.stage.step("Spark archives, and Hudi writes on"):
        ledger.write("upsert", [2], COMPACT_METADATA)
        before = {instant["time"] for instant in ledger.table.instants()}
        (receipt,) = on_spark(ledger, "archive", "--keep-min", "2", "--keep-max", "3")["receipts"]
        gone = before - {instant["time"] for instant in ledger.table.instants()}
        expect(gone and gone == set(receipt["removedInstants"]), f"{gone} are gone, and the receipt is {receipt}")
        write_on(ledger)


def restore(ledger: Ledger, rebuilds: bool) -> None:
    with ledger.stage.step(f"Spark restores a savepoint{', and builds the indexes anew' if rebuilds else ''}"):
        savepoint, rows = disk.completed(ledger.path, "deltacommit")[-1], dict(ledger.rows)
        ledger.serve("savepoint create", savepoint)
        ledger.write("upsert", [0, 1, 200, 201], dict.fromkeys(COMPACT_METADATA, "1" if rebuilds else "1000"))
        outcome = on_spark(ledger, "restore", savepoint)
        expect(("built anew" in outcome.get("reason", "")) == rebuilds, f"the outcome is {outcome}")
        ledger.rows = rows
        ledger.write("upsert", [1, 200])
        expect_rows(ledger)


def on_spark(ledger: Ledger, command: str, *flags: str, engine: str = "spark", release: str | None = None) -> Any:
    """Whatever the command, it must leave the table's version and indexes as they were, and no lock behind."""
    before = definition_of(ledger)
    with spark_configured(release or ledger.stage.hudi.release):
        outcome = ledger.serve(command, *flags, "--engine", engine)
    expect(all(each["engine"] == "spark" for each in outcome["plans"] + outcome["receipts"]), f"{outcome}")
    expect(definition_of(ledger) == before, f"the table was {before}, and is {definition_of(ledger)}")
    expect(not (ledger.path / ".hoodie" / "lock").exists(), "the lock is still held")
    return outcome


def definition_of(ledger: Ledger) -> dict[str, object]:
    file = ledger.path / ".hoodie" / ".index_defs" / "index.json"
    definitions = json.loads(file.read_text())["indexDefinitions"] if file.exists() else {}
    return {**disk.format_of(ledger.path), **{name: {*each["sourceFields"]} for name, each in definitions.items()}}


def written(stage: Stage, kind: str, options: Options | None = None) -> Ledger:
    ledger = Ledger(stage, kind, every_index(stage) if options is None else options)
    with stage.step("Hudi writes"):
        ledger.write("insert", range(20))
        ledger.write("upsert", range(10, 30))
    return ledger


def write_on(ledger: Ledger) -> None:
    """An index that has missed the service would double these keys, or hide their rows."""
    ledger.write("upsert", range(0, 30, 3))
    expect_rows(ledger)
    ledger.expect_lookup("ts", [1])


def expect_rows(ledger: Ledger) -> None:
    ledger.expect_rows(ledger.table.rows({"hoodie.metadata.enable": "true"}), "Hudi")


def expect_compacted(ledger: Ledger, outcome: Any, method: str) -> None:
    (receipt,) = outcome["receipts"]
    checked = (receipt["verification"]["method"], receipt["verification"]["when"])
    expect(checked == (method, "before-commit"), f"the receipt is {receipt}")
    expect(not any(found["logFiles"] for found in ledger.table.file_slices()), "a file slice still has logs")
    expect_rows(ledger)


def every_index(stage: Stage) -> Options:
    return {**record_index_options(stage), **SKIPPING_INDEXES}


def custom_payload(stage: Stage) -> Options:
    name = "ReverseOrderHoodieRecordPayload" if stage.hudi.table_version >= 9 else "FirstValueAvroPayload"
    return {WRITE + "payload.class": MODEL + name, "hoodie.payload.ordering.field": "ts"}


def write_updates_that_lose(ledger: Ledger) -> None:
    """Hudi's default rule would take these updates, and the payload class does not."""
    ledger.write("insert", range(30))
    ordering = 2 if ledger.stage.hudi.table_version >= 9 else 1
    updates = [{**row_of(number, ordering), "note": "lost"} for number in range(10)]
    ledger.table.write("upsert", ledger.builder.frame(updates), SERVICES_OFF)


def own_payload_jar(stage: Stage) -> str:
    source, classes = stage.folder / "OwnPayload.java", stage.folder / "classes"
    source.write_text(OWN_PAYLOAD)
    libraries = ":".join(map(str, [bundle(stage.hudi.release), *(SPARK_HOME / "jars").glob("avro-1*.jar")]))
    subprocess.run(["javac", "-proc:none", "-cp", libraries, "-d", classes, source], check=True, capture_output=True)
    archive = shutil.make_archive(str(classes), "zip", classes)
    return str(shutil.move(archive, stage.folder / "own-payload.jar"))


def live_processes() -> list[tuple[int, int, int]]:
    """Each one's id, parent and group."""
    listing = subprocess.run(["ps", "-Ao", "pid=,ppid=,pgid=,stat="], check=True, capture_output=True, text=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return [(int(pid), int(parent), int(group)) for pid, parent, group, state in rows if not state.startswith("Z")]
