"""A model of a Flink job, on Hudi's Spark write client. The proof `live-flink` runs Flink itself.

The files, locks, heartbeats and conflict checks are Hudi's own. The order of the steps is that of Flink's coordinator:
an instant stays open from one commit to the next, a checkpoint comes between flush and commit, and a restart commits
the checkpoint's instant and abandons any other.
"""

import re
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.checks.failure import expect
from conformance.hudi.frames import parse_schema, to_frame
from conformance.hudi.session import Hudi
from conformance.hudi.table import WRITE, HudiTable, Options
from conformance.rows import Row

SCHEMA = "id int not null, region string, amount int, ts int"
PASTED_OPTION = re.compile(r"^'([^']+)' = '(.*)',?$", re.MULTILINE)
JOB_OPTIONS = {
    "hoodie.table.name": "orders",
    WRITE + "table.type": "MERGE_ON_READ",
    WRITE + "recordkey.field": "id",
    WRITE + "partitionpath.field": "region",
    WRITE + "precombine.field": "ts",
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": "1",
    "hoodie.embed.timeline.server": "false",
    "hoodie.metadata.streaming.write.enabled": "false",
    "hoodie.compact.inline": "false",
    "hoodie.combine.before.upsert": "false",
}


@dataclass(frozen=True)
class Checkpoint:
    position: int
    """How many lines of the feed it covers."""
    instant: str = ""
    statuses: Any = None


class FlinkModel:
    def __init__(self, hudi: Hudi, path: Path, feed: Path, options: Options) -> None:
        self.hudi, self.feed = hudi, feed
        self.table = HudiTable(hudi, path, JOB_OPTIONS | options)
        self.aux = path / ".hoodie" / ".aux"
        self.keeps_instant_open = hudi.table_version < 9
        """After Hudi 1.0, an instant opens at the first flush."""
        self.running = ExitStack()
        self.client: Any = None
        self.plans_compactions = False
        self.instant: str | None = None
        self.flushed = self.state = Checkpoint(0)

    def start(self, pasted: str) -> None:
        if not self.table.path.exists():
            self.create_table()
        settings = dict(PASTED_OPTION.findall(pasted))
        self.plans_compactions = settings.get("compaction.schedule.enabled") == "true"
        options = {key: value for key, value in settings.items() if key.startswith("hoodie.")}
        options["hoodie.compact.inline.max.delta.commits"] = settings.get("compaction.delta_commits", "5")
        self.client = self.running.enter_context(self.table.write_client(options | {"hoodie.auto.commit": "false"}))
        (self.aux / "view_storage_conf").write_text("")
        if self.keeps_instant_open:
            shutil.rmtree(self.aux / "ckp_meta", ignore_errors=True)
            (self.aux / "ckp_meta").mkdir()
        self.flushed, self.instant = self.state, None
        pending = [each["time"] for each in self.table.instants() if each["state"] != "COMPLETED"]
        if self.state.instant in pending:
            self.client.getHeartbeatClient().start(self.state.instant)
            self.commit()
        elif self.keeps_instant_open:
            self.open_instant()

    def flush(self) -> bool:
        """Writes the feed's new changes under the open instant, and says whether there were any."""
        position, changes = self.changes_after(self.state.position)
        if not changes:
            return False
        instant = self.instant or self.open_instant()
        records = self.hudi.jvm.java.util.ArrayList()
        schema = self.hudi.jvm.org.apache.avro.Schema.Parser().parse(self.client.getConfig().getSchema())
        for kind, row in changes:
            records.add(self.record_of(kind, row, schema))
        # Spark makes the inflight file itself, and describes its workload there. Flink leaves that file empty.
        inflight = next((self.table.path / ".hoodie").glob(f"**/{instant}.deltacommit.inflight"))
        checksum = inflight.with_name(f".{inflight.name}.crc")
        inflight.unlink()
        checksum.unlink(missing_ok=True)
        statuses = self.client.upsert(self.hudi.spark._jsc.parallelize(records, 1), instant).collect()
        expect(not any(status.hasErrors() for status in statuses), "Hudi did not write every change")
        checksum.unlink(missing_ok=True)
        inflight.write_text("")
        self.flushed = Checkpoint(position, instant, statuses)
        return True

    def checkpoint(self) -> None:
        self.state = self.flushed

    def commit(self) -> None:
        statuses = self.hudi.spark._jsc.parallelize(self.state.statuses, 1)
        expect(self.client.commit(self.state.instant, statuses), f"Hudi did not commit {self.state.instant}")
        self.note(self.state.instant, "COMPLETED")
        self.instant = None
        if self.plans_compactions:
            self.client.scheduleCompaction(self.hudi.classes.common.util.Option.empty())
        if self.keeps_instant_open:
            self.open_instant()

    def stop(self) -> None:
        """Unlike Flink, it takes its empty instant back, which would count as dead only after two minutes."""
        if self.instant:
            self.client.rollback(self.instant)
        self.die()

    def die(self) -> None:
        """Closing the client stops its heartbeats, and leaves their files and the instants as they are."""
        self.running.close()

    def read(self) -> list[str]:
        rows = self.table.frame().select("id", "region", "amount", "ts").collect()
        return [",".join(map(str, row)) for row in rows]

    def create_table(self) -> None:
        position, changes = self.changes_after(0)
        rows = [row for kind, row in changes if kind != "DELETE"]
        self.table.write("upsert", to_frame(self.hudi.spark, rows, parse_schema(SCHEMA)))
        self.state = Checkpoint(position)

    def open_instant(self) -> str:
        self.instant = instant = str(self.client.startCommit())
        self.table.meta_client().getActiveTimeline().transitionRequestedToInflight("deltacommit", instant)
        self.note(instant, "INFLIGHT")
        return instant

    def note(self, instant: str, state: str) -> None:
        if self.keeps_instant_open:
            (self.aux / "ckp_meta" / f"{instant}.{state}").touch()

    def changes_after(self, position: int) -> tuple[int, list[tuple[str, Row]]]:
        """The feed's length, and each key's last change."""
        lines = self.feed.read_text().split("\n")[:-1]
        latest = {}
        for kind, key, region, amount, ts in (line.split(",") for line in lines[position:]):
            if kind != "UPDATE_BEFORE":
                latest[key] = (kind, {"id": int(key), "region": region, "amount": int(amount), "ts": int(ts)})
        return len(lines), list(latest.values())

    def record_of(self, kind: str, row: Row, schema: Any) -> Any:
        model, jvm = self.hudi.classes.common.model, self.hudi.jvm
        key = model.HoodieKey(str(row["id"]), row["region"])
        if kind == "DELETE":
            return model.HoodieAvroRecord(key, model.EmptyHoodieRecordPayload())
        record = jvm.org.apache.avro.generic.GenericData.Record(schema)
        for name, value in row.items():
            record.put(name, value)
        return model.HoodieAvroRecord(key, model.DefaultHoodieRecordPayload(record, row["ts"]))
