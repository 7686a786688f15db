"""Starts the one Spark JVM of a process, with one Hudi release on its class path."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from conformance.releases import TABLE_VERSION

LOGGING = Path(__file__).with_name("log4j2.properties")

QUICK_JVM = " ".join(
    [
        # Tiny tables spend their time in code that runs a few times, so the optimising compiler only costs.
        "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        # Loading Spark's 20,000 classes would verify each, and set off a full collection at every doubling.
        "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:MetaspaceSize=512m",
        "-XX:+UseSerialGC -Xmn192m -XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages",
        # Hudi's measuring of objects would start further JVMs, which fail to attach to this one.
        "-Djol.skipHotspotSAAttach=true -Djol.skipDynamicAttach=true",
    ]
)
QUICK_START = {
    "spark.master": "local[1]",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": f"{QUICK_JVM} -Xms3g",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
}
CLUSTER_DEFAULTS = (
    r"^(yarn|mapreduce|ha|ipc|ftp|net|nfs|adl|dfs|rpc|seq|tfile|io\.(erasurecode|map|mapfile|seqfile))\."
    r"|^hadoop\.(?!tmp\.dir)"
    r"|^fs\.(s3a|azure|adl|ftp|viewfs|swift|wasbs?|abfss?|har|trash|client|getspaceused|AbstractFileSystem(?!\.file))\."
)
FULL_SPEED = {"spark.master": "local[2]", "spark.driver.memory": "6g"}


@dataclass(frozen=True)
class Hudi:
    spark: SparkSession
    release: str

    @property
    def table_version(self) -> int:
        return TABLE_VERSION[self.release]

    @property
    def jvm(self) -> Any:
        return self.spark._jvm

    @property
    def classes(self) -> Any:
        """The Java package org.apache.hudi."""
        return self.jvm.org.apache.hudi

    def stop(self) -> None:
        """Returns once the JVM is gone."""
        gateway: Any = self.spark.sparkContext._gateway
        self.spark.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()


def start_hudi(
    release: str, bundle: Path, scratch: Path, tuning: dict[str, str] = QUICK_START, class_path: Sequence[Path] = ()
) -> Hudi:
    """Spark's own log goes to spark-RELEASE.log in `scratch`."""
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, TZ="UTC", AWS_EC2_METADATA_DISABLED="true"
    )
    # Another installation of Spark would take the place of the pinned one.
    for variable in ("SPARK_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "HUDI_CONF_DIR"):
        os.environ.pop(variable, None)
    java_options = [
        tuning.get("spark.driver.extraJavaOptions", ""),
        # 1.2.0 serializes a lock when the bloom index reads the metadata table.
        "--add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED",
        "-Duser.timezone=UTC -Dfile.encoding=UTF-8",
        f"-Dlog4j2.configurationFile={LOGGING.as_uri()}",
        f'"-Dconformance.log={scratch / f"spark-{release}.log"}"',
        f'"-Dderby.system.home={scratch}"',
    ]
    settings: dict[str, Any] = {
        **tuning,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, [bundle, *class_path])),
        "spark.driver.extraJavaOptions": " ".join(java_options),
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    # Further jars are those of s3a, which needs its defaults.
    if tuning is not FULL_SPEED and not class_path:
        drop_cluster_defaults(spark, settings)
    return Hudi(spark, release)


def drop_cluster_defaults(spark: SparkSession, settings: dict[str, Any]) -> None:
    """Hudi serializes Hadoop's configuration into every task, and nearly all of it is about clusters."""
    jvm: Any = spark._jvm
    # Each of these classes adds a file of defaults at its first use, which would bring all the others back.
    for name in ("mapred.JobConf", "mapreduce.Job", "hdfs.HdfsConfiguration"):
        jvm.java.lang.Class.forName(f"org.apache.hadoop.{name}")
    configuration = spark._jsc.hadoopConfiguration()
    for key in list(configuration.getValByRegex(CLUSTER_DEFAULTS)):
        if f"spark.hadoop.{key}" not in settings:
            configuration.unset(key)


def root_cause(error: BaseException) -> str:
    """One line for an error whose text may be a whole Java stack trace."""
    text = str(error)
    causes = re.findall(r"^(?:Caused by)?: (.+)$", text, re.MULTILINE)
    return (causes[-1] if causes else text.strip().split("\n")[0] or type(error).__name__)[:400]
