"""Stock Hudi on a Spark that knows a Hive metastore and HDFS. It obeys lines of JSON on standard input."""

import json
import sys
from pathlib import Path
from typing import Any

from conformance.bundles import bundle
from conformance.hudi.installation import spark_variables
from conformance.hudi.session import QUICK_START, Hudi, start_hudi
from conformance.live.orders import answer_orders
from conformance.live.stream import properties_of


def main(release: str, folder: Path, hadoop_settings: dict[str, str]) -> None:
    cluster = {f"spark.hadoop.{name}": value for name, value in hadoop_settings.items()}
    scratch = {"spark.hadoop.hive.exec.scratchdir": str(folder / "hive"), "spark.sql.catalogImplementation": "hive"}
    hudi = start_hudi(release, bundle(release), folder, QUICK_START | cluster | scratch)
    answer_orders(hudi, lambda order: spark_variables(release) if "engine" in order else obey(hudi, order))


def obey(hudi: Hudi, order: dict[str, Any]) -> Any:
    if "sql" in order:
        # A new session has cached nothing of the table.
        return [row.asDict(recursive=True) for row in hudi.spark.newSession().sql(order["sql"]).collect()]
    options = order["options"] | properties_of(hudi, order.get("pasted", ""))
    for query in order["upserts"]:
        hudi.spark.sql(query).write.format("hudi").options(**options).mode("append").save(order["path"])
    return None


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))
