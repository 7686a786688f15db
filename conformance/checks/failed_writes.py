"""Writes and services of stock Hudi that do not get to the end."""

import os
from pathlib import Path

from py4j.protocol import Py4JJavaError

from conformance.cases.logs import REJECT_EVERY_WRITE
from conformance.checks import disk
from conformance.checks.failure import CheckFailed, expect
from conformance.hudi.table import HudiTable
from conformance.services.ledger import Ledger

PENDING = (".requested", ".inflight")


def reject(ledger: Ledger, numbers: range | list[int]) -> str:
    """A validator fails this upsert once its files and markers are written. Gives its instant."""
    try:
        ledger.write("upsert", numbers, REJECT_EVERY_WRITE)
    except Py4JJavaError:
        last = ledger.table.instants()[-1]
        if last["state"] == "INFLIGHT":
            return last["time"]
        raise
    raise CheckFailed("the validator let the write pass")


def die_at_commit(ledger: Ledger, operation: str, numbers: range | list[int]) -> str:
    """This write has reached the metadata table, and not the timeline. It has no markers. Gives its instant."""
    rows = dict(ledger.rows)
    ledger.write(operation, numbers)
    ledger.rows = rows
    time = ledger.table.instants()[-1]["time"]
    uncomplete(ledger.path, time)
    return time


def uncomplete(table: Path, time: str) -> None:
    files = [file for file in disk.timeline_folder(table).glob(f"{time}*") if file.suffix not in PENDING]
    expect(len(files) == 1, f"{time} has the completed files {files}")
    files[0].unlink()
    files[0].with_name(f".{files[0].name}.crc").unlink(missing_ok=True)


def set_heartbeat(table: Path, time: str, expired: bool) -> None:
    file = table / ".hoodie" / ".heartbeat" / time
    file.parent.mkdir(exist_ok=True)
    file.touch()
    if expired:
        long_ago = file.stat().st_mtime - 3600
        os.utime(file, (long_ago, long_ago))


def hudi_plans_rollback(table: HudiTable, time: str) -> str:
    """Gives the time of the rollback, which is left requested."""
    with table.write_client({}) as client:
        context, meta = client.getEngineContext(), table.meta_client()
        hudi_table = table.hudi.classes.table.HoodieSparkTable.create(client.getConfig(), context)
        (target,) = (found for found in meta.getActiveTimeline().getInstants() if table.time_of(found) == time)
        planned = table.hudi.classes.common.table.timeline.HoodieInstantTimeGenerator.formatDate(
            table.hudi.jvm.java.util.Date()
        )
        hudi_table.scheduleRollback(context, planned, target, False, True, False)
    return str(planned)


def hudi_rolls_back_failed_writes(table: HudiTable) -> None:
    """What a writer does before each clean. It takes up the pending rollbacks too."""
    with table.write_client({}) as client:
        client.rollbackFailedWrites(*([table.meta_client()] if table.hudi.table_version > 6 else []))
