"""The steps of Hudi's table services, through its write client. Laketender chooses each step and its options."""

import re
from typing import Any

from pyspark.sql import SparkSession

Options = dict[str, str]


class HudiServices:
    """Each public method is a step that Laketender can ask for."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        self._jvm: Any = spark._jvm
        self._hudi: Any = self._jvm.org.apache.hudi
        self._client: Any = None
        self._compacted: Any = None

    def describe(self, classes: list[str]) -> dict[str, Any]:
        """What Laketender must know of this installation before it trusts it with a table."""
        context = self._spark.sparkContext
        has_hudi = self._has_class("org.apache.hudi.HoodieCLIUtils")
        return {
            "applicationId": context.applicationId,
            "master": context.master,
            "version": context.version,
            "tableVersion": self._newest_table_version() if has_hudi else None,
            "missingClasses": [name for name in classes if not self._has_class(name)],
            "ambientKeys": self._ambient_keys() if has_hudi else [],
        }

    def open(self, path: str, options: Options) -> None:
        """Makes the client for the steps that follow. The SQL procedures would rewrite the table's properties."""
        self.close()
        self._client = self._hudi.HoodieCLIUtils.createHoodieWriteClient(
            self._spark._jsparkSession,
            path,
            self._jvm.PythonUtils.toScalaMap(options),
            self._jvm.scala.Option.empty(),
        )

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = self._compacted = None

    def compact(self, instant: str) -> list[dict[str, Any]]:
        """Writes the new base files without committing them, and describes them."""
        self._compacted = self._client.compact(instant)
        if self._newest_table_version() < 9:
            stats = self._compacted.getCommitMetadata().get().getWriteStats()
        else:
            # From Hudi 1.1 on, nothing is written until the statuses are asked for. They stay cached for the commit.
            statuses = self._compacted.getWriteStatuses()
            statuses.count()
            stats = (status.getStat() for status in statuses.toLocalIterator())
        return [
            {
                "partitionPath": stat.getPartitionPath(),
                "path": stat.getPath(),
                "numWrites": stat.getNumWrites(),
                "totalWriteErrors": stat.getTotalWriteErrors(),
            }
            for stat in stats
        ]

    def commit_compaction(self, instant: str) -> None:
        result = self._compacted if self._newest_table_version() >= 9 else self._compacted.getCommitMetadata().get()
        self._client.commitCompaction(instant, result, self._none())

    def cluster(self, instant: str) -> None:
        self._client.cluster(instant, True)

    def schedule_clean(self) -> None:
        self._client.scheduleTableService(self._none(), self._hudi.common.model.TableServiceType.CLEAN)

    def clean(self) -> None:
        """Runs every pending clean. While there is one, the client plans no other."""
        self._client.clean()

    def archive(self) -> None:
        self._client.archive()

    def rollback(self, instant: str) -> None:
        self._client.rollback(instant)

    def restore(self, savepoint: str) -> None:
        self._client.restoreToSavepoint(savepoint)

    def _none(self) -> Any:
        return self._hudi.common.util.Option.empty()

    def _newest_table_version(self) -> int:
        return int(self._hudi.common.table.HoodieTableVersion.current().versionCode())

    def _has_class(self, name: str) -> bool:
        loader = self._jvm.java.lang.Thread.currentThread().getContextClassLoader()
        return loader.getResource(name.replace(".", "/") + ".class") is not None

    def _ambient_keys(self) -> list[str]:
        """The settings that Hudi takes from spark-defaults.conf and hudi-defaults.conf, without being given them."""
        from_hudi = self._hudi.common.config.DFSPropertiesConfiguration.getGlobalProps().stringPropertyNames()
        from_spark = (re.sub(r"^spark\.", "", key) for key, _ in self._spark.sparkContext.getConf().getAll())
        return sorted(key for key in {*from_hudi, *from_spark} if key.startswith("hoodie."))
