"""The PySpark package as the Spark that Laketender submits to, alone or as a standalone cluster on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark

from conformance.bundles import bundle
from conformance.checks.failure import expect
from conformance.hudi.session import QUICK_JVM

SPARK_HOME = Path(pyspark.__file__).parent
LOOPBACK = "127.0.0.1"
SETTINGS = {
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.driver.host": LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
}
PATIENCE_SECONDS = 240


def spark_variables(release: str) -> dict[str, str]:
    """The environment in which a command has the Spark engine, with this release's bundle."""
    return {
        "SPARK_HOME": str(SPARK_HOME),
        "HUDI_SPARK_BUNDLE": str(bundle(release)),
        "LAKETENDER_SPARK_MASTER": "local[1]",
        "LAKETENDER_SPARK_CONF": "\n".join(f"{key}={value}" for key, value in SETTINGS.items()),
        "SPARK_LOCAL_IP": LOOPBACK,
        "PYSPARK_PYTHON": sys.executable,
    }


@contextmanager
def spark_configured(release: str) -> Iterator[None]:
    """Commands that are run meanwhile have the Spark engine."""
    with patch.dict(os.environ, spark_variables(release)):
        yield


@contextmanager
def standalone_cluster(folder: Path) -> Iterator[str]:
    """Starts a master and one worker, and gives the master's URL. Executors leave their logs in `folder`/work."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    url = f"spark://{LOOPBACK}:{port}"
    worker = [url, "--cores", "1", "--memory", "1g", "--work-dir", str(folder / "work")]
    with ExitStack() as daemons:
        daemons.enter_context(daemon(folder, "master.Master", ["--port", str(port)], "elected leader"))
        daemons.enter_context(daemon(folder, "worker.Worker", worker, "Successfully registered with master"))
        yield url


@contextmanager
def daemon(folder: Path, name: str, arguments: list[str], ready: str) -> Iterator[None]:
    log = folder / f"{name}.log"
    command = [str(SPARK_HOME / "bin" / "spark-class"), f"org.apache.spark.deploy.{name}"]
    variables = {"SPARK_HOME": str(SPARK_HOME), "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM, "SPARK_SCALA_VERSION": "2.12"}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", LOOPBACK, "--webui-port", "0", *arguments],
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **variables, "SPARK_LOCAL_IP": LOOPBACK},
        )
    try:
        await_that(lambda: ready in log.read_text(), process, f"Spark's {name} was ready (see {log})")
        yield
    finally:
        process.terminate()
        process.wait()


def await_that(holds: Callable[[], object], process: subprocess.Popen[bytes], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        expect(process.poll() is None, f"the process ended before {what}")
        expect(time.monotonic() < deadline, f"{PATIENCE_SECONDS} s passed before {what}")
        time.sleep(0.05)
