"""The program that Laketender gives to spark-submit. It does what it is asked over a socket, in JSON Lines.

The first line holds the settings that are too secret for a command line. Each later one names a step of
`HudiServices`, and is answered with its result or its error.
"""

import json
import socket
import sys
import threading
import traceback
from queue import Queue
from typing import Any

from hudi_services import HudiServices
from lifeline import Message, listen
from pyspark.sql import SparkSession


def main(address: str) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    incoming, outgoing = connection.makefile("r", encoding="utf-8"), connection.makefile("w", encoding="utf-8")
    start = json.loads(incoming.readline())
    connection.settimeout(start["silenceMs"] / 1000)
    requests: Queue[Message] = Queue()
    threading.Thread(target=listen, args=(incoming, requests, start["group"]), daemon=True).start()

    spark = start_spark(start["conf"], start["zone"])
    services = HudiServices(spark)
    while (request := requests.get())["step"] != "stop":
        print(json.dumps(answer(services, request)), file=outgoing, flush=True)
    services.close()
    spark.stop()


def start_spark(conf: dict[str, str], zone: str) -> SparkSession:
    builder = SparkSession.builder
    for key, value in conf.items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    # Hudi reads the times of a LOCAL timeline from the JVM's zone, whatever the table says.
    jvm: Any = spark._jvm
    jvm.java.util.TimeZone.setDefault(jvm.java.util.TimeZone.getTimeZone(jvm.java.time.ZoneId.of(zone)))
    return spark


def answer(services: HudiServices, request: Message) -> Message:
    try:
        return {"result": getattr(services, request["step"])(**request["arguments"])}
    except Exception as error:
        traceback.print_exc()
        return {"error": str(error) or type(error).__name__}


if __name__ == "__main__":
    main(sys.argv[1])
