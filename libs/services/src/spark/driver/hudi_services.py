"""The steps of Hudi's table services, through its write client. Laketender chooses each step and its options."""

import re
from collections.abc import Callable
from typing import Any, cast

from gate import Gate
from pyspark.sql import SparkSession

Options = dict[str, str]


class HudiServices:
    """Each public method is a step that Laketender can ask for."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        self._jvm = cast(Any, spark._jvm)
        self._hudi: Any = self._jvm.org.apache.hudi
        self._client: Any = None
        self._commit: Callable[[], object] = lambda: None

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
        self._client = None

    def compact(self, instant: str) -> list[dict[str, Any]]:
        """Writes the new base files without committing them, and describes them."""
        result = self._client.compact(instant)
        if self._newest_table_version() < 9:
            result = result.getCommitMetadata().get()
            stats = result.getWriteStats()
        else:
            # From Hudi 1.1 on, nothing is written until the statuses are asked for. They stay cached for the commit.
            statuses = result.getWriteStatuses()
            statuses.count()
            stats = (status.getStat() for status in statuses.toLocalIterator())
        self._commit = lambda: self._client.commitCompaction(instant, result, self._none())
        return [
            {
                "partitionPath": stat.getPartitionPath(),
                "path": stat.getPath(),
                "numWrites": stat.getNumWrites(),
                "totalWriteErrors": stat.getTotalWriteErrors(),
            }
            for stat in stats
        ]

    def cluster(self, instant: str) -> None:
        """Writes the new base files, and waits for `commit`."""
        self._until_commit(lambda: self._client.cluster(instant, True))

    def clean(self, instant: str) -> None:
        """Deletes the files of the oldest pending clean, and waits for `commit`, which runs the others too."""
        # Each False forbids Hudi to make a plan of its own.
        arguments = [False] if self._newest_table_version() >= 9 else [instant, False, False]
        self._until_commit(lambda: self._client.clean(*arguments))

    def commit(self) -> None:
        """Completes the step before."""
        self._commit()

    def archive(self) -> None:
        self._client.archive()

    def roll_back(self, instant: str) -> None:
        self._client.rollback(instant)

    def roll_back_compaction(self, instant: str) -> None:
        """The client's own rollback does not see a pending compaction."""
        table = self._hudi.table.HoodieSparkTable.create(self._client.getConfig(), self._client.getEngineContext())
        pending = table.getActiveTimeline().filterPendingCompactionTimeline().getInstants()
        inflight = next(each for each in pending if each.toString().lstrip("[=>").startswith(instant))
        more = [self._client.getTransactionManager()] if self._newest_table_version() >= 9 else []
        table.rollbackInflightCompaction(inflight, *more)

    def restore(self, savepoint: str) -> None:
        self._client.restoreToSavepoint(savepoint)

    def drop_metadata_table(self) -> None:
        path = self._client.getConfig().getBasePath()
        self._hudi.metadata.HoodieTableMetadataUtil.deleteMetadataTable(path, self._client.getEngineContext())

    def build_metadata_table(self) -> None:
        self._client.initTable(self._hudi.common.model.WriteOperationType.UNKNOWN, self._none())

    def _until_commit(self, call: Callable[[], object]) -> None:
        settings = self._hudi.common.config.LockConfiguration(self._client.getConfig().getProps())
        provider = self._hudi.client.transaction.lock.InProcessLockProvider(settings, None)
        self._commit = Gate(provider.getLock(), call).open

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
