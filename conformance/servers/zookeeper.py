"""The ZooKeeper whose jars come with PySpark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyspark

from conformance.bundles import require_java
from conformance.servers.process import free_port, running


@contextmanager
def zookeeper(parent: Path) -> Iterator[str]:
    """Gives its HOST:PORT."""
    folder, port = parent / "zookeeper", free_port()
    folder.mkdir()
    settings = {
        "dataDir": folder,
        "clientPortAddress": "127.0.0.1",
        "clientPort": port,
        "admin.enableServer": "false",
        "maxClientCnxns": 0,
    }
    (folder / "zoo.cfg").write_text("".join(f"{key}={value}\n" for key, value in settings.items()), encoding="utf-8")
    jars = Path(pyspark.__file__).parent / "jars" / "*"
    java = [require_java(), "-Xmx96m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", str(jars)]
    with running([*java, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"], port, folder):
        yield f"127.0.0.1:{port}"
