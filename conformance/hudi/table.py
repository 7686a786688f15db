"""One table on disk, as stock Hudi writes, reads and serves it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, types

from conformance.hudi.frames import to_rows
from conformance.hudi.session import Hudi
from conformance.rows import Row

Options = dict[str, str]
WRITE = "hoodie.datasource.write."


@dataclass
class HudiTable:
    hudi: Hudi
    path: Path
    options: Options
    url: str | None = None
    """Where the table lies instead, if that is on S3."""

    @property
    def base_path(self) -> str:
        return self.url or str(self.path)

    def write(self, operation: str, frame: DataFrame, options: Options | None = None) -> None:
        settings = {**self.options, **(options or {}), WRITE + "operation": operation}
        frame.write.format("hudi").options(**settings).mode("append").save(self.base_path)

    def frame(self, options: Options | None = None) -> DataFrame:
        return self.hudi.spark.read.format("hudi").options(**(options or {})).load(self.base_path)

    def rows(self, options: Options | None = None) -> list[Row]:
        return to_rows(self.frame(options))

    def writer_schema(self) -> types.StructType:
        """The data columns with their nullability, which the schema of a read loses."""
        classes = self.hudi.classes
        resolver = classes.common.table.TableSchemaResolver(self.meta_client())
        if self.hudi.release == "1.2.0":
            found = classes.HoodieSchemaConversionUtils.convertHoodieSchemaToStructType(resolver.getTableSchema(False))
        else:
            found = classes.AvroConversionUtils.convertAvroSchemaToStructType(resolver.getTableAvroSchema(False))
        return types.StructType.fromJson(json.loads(found.json()))

    def compact(self, options: Options | None = None) -> list[str]:
        """Runs the pending plans, then plans and runs the backlog. Returns the instants."""
        none = self.hudi.classes.common.util.Option.empty()
        with self.write_client({"hoodie.compact.inline.max.delta.commits": "1", **(options or {})}) as client:

            def run(instant: str) -> str:
                result = client.compact(instant)
                outcome = result if self.hudi.table_version >= 9 else result.getCommitMetadata().get()
                client.commitCompaction(instant, outcome, none)
                return instant

            pending = [i for i in self.instants() if i["action"] == "compaction"]
            done = [run(instant["time"]) for instant in pending]
            planned = client.scheduleCompaction(none)
            return [*done, run(planned.get())] if planned.isPresent() else done

    @contextmanager
    def write_client(self, options: Options) -> Iterator[Any]:
        jvm = self.hudi.jvm
        client = self.hudi.classes.HoodieCLIUtils.createHoodieWriteClient(
            self.hudi.spark._jsparkSession,
            self.base_path,
            jvm.PythonUtils.toScalaMap({**self.options, **options}),
            jvm.scala.Option.empty(),
        )
        try:
            yield client
        finally:
            client.close()

    def instants(self) -> list[dict[str, str]]:
        """The active timeline as Hudi lists it."""
        found = []
        for instant in self.meta_client().getActiveTimeline().getInstants():
            entry = {"time": self.time_of(instant), "action": instant.getAction(), "state": instant.getState().name()}
            if self.hudi.table_version > 6 and instant.isCompleted():
                entry["completionTime"] = instant.getCompletionTime()
            found.append(entry)
        return found

    def file_slices(self) -> list[dict[str, Any]]:
        """Hudi's getLatestMergedFileSlicesBeforeOrOn for every partition, from a storage listing."""
        common, client = self.hudi.classes.common, self.meta_client()
        timeline = client.getActiveTimeline().getWriteTimeline().filterCompletedAndCompactionInstants()
        if timeline.empty():
            return []
        last = self.time_of(timeline.lastInstant().get())
        view = common.table.view.FileSystemViewManager.createInMemoryFileSystemViewWithTimeline(
            common.engine.HoodieLocalEngineContext(self.storage_configuration()),
            client,
            common.config.HoodieMetadataConfig.newBuilder().enable(False).build(),
            timeline,
        )
        folders = {file.parent.relative_to(self.path) for file in self.path.rglob(".hoodie_partition_metadata*")}
        slices = [
            describe_slice(partition, found)
            for partition in ("/".join(folder.parts) for folder in folders if ".hoodie" not in folder.parts)
            for found in view.getLatestMergedFileSlicesBeforeOrOn(partition, last).toArray()
        ]
        view.close()
        return sorted(slices, key=lambda found: (found["partition"], found["fileId"]))

    def set_properties(self, properties: Options) -> None:
        """Changes hoodie.properties as Hudi's command line does."""
        client, changes = self.meta_client(), self.hudi.jvm.java.util.Properties()
        for key, value in properties.items():
            changes.setProperty(key, value)
        self.hudi.classes.common.table.HoodieTableConfig.update(client.getStorage(), client.getMetaPath(), changes)

    def meta_client(self) -> Any:
        builder = self.hudi.classes.common.table.HoodieTableMetaClient.builder()
        return builder.setConf(self.storage_configuration()).setBasePath(self.base_path).build()

    def storage_configuration(self) -> Any:
        hadoop = self.hudi.spark._jsc.hadoopConfiguration()
        return self.hudi.classes.hadoop.fs.HadoopFSUtils.getStorageConfWithCopy(hadoop)

    def time_of(self, instant: Any) -> str:
        return str(instant.getTimestamp() if self.hudi.table_version == 6 else instant.requestedTime())


def describe_slice(partition: str, found: Any) -> dict[str, Any]:
    base = found.getBaseFile()
    return {
        "partition": partition,
        "fileId": found.getFileId(),
        "baseInstant": found.getBaseInstantTime(),
        "baseFile": base.get().getFileName() if base.isPresent() else None,
        "logFiles": sorted(log.getFileName() for log in found.getLogFiles().toArray()),
    }
