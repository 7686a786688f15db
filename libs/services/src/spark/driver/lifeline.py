"""Ends the Spark application once Laketender has hung up or fallen silent: it was killed, or is frozen."""

import json
import os
import signal
from queue import Queue
from typing import Any, TextIO

Message = dict[str, Any]


def listen(incoming: TextIO, requests: Queue[Message], group: int) -> None:
    """Passes requests on for as long as they come, and then kills the process group that Laketender started.

    Another run may take the work over at once, so there is no orderly shutdown during which tasks could still write.
    """
    try:
        for line in incoming:
            request = json.loads(line)
            if request["step"] != "beat":
                requests.put(request)
    finally:
        os.killpg(group, signal.SIGKILL)
