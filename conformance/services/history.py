"""Time travel, incremental reads and change feeds, each beside Hudi's own."""

import json
from typing import Any

from conformance.cases.builder import COW, MOR
from conformance.checks.failure import expect
from conformance.rows import FILE_NAME, META_COLUMNS, SEQUENCE_NUMBER, Row, without
from conformance.services.ledger import SERVICES_OFF, Ledger, row_of
from conformance.services.story import Stage, story

QUERY = "hoodie.datasource.query."
CAPTURED = {"hoodie.table.cdc.enabled": "true"}
KEYS_ONLY = {**CAPTURED, "hoodie.table.cdc.supplemental.logging.mode": "OP_KEY_ONLY"}


@story()
def history_cow(stage: Stage) -> None:
    read_history(stage, Ledger(stage, COW, CAPTURED))


@story()
def history_mor(stage: Stage) -> None:
    read_history(stage, Ledger(stage, MOR, CAPTURED))


@story("1.2.0")
def history_keys_only(stage: Stage) -> None:
    """Its change data files hold no images, so we compare slices."""
    read_history(stage, Ledger(stage, COW, KEYS_ONLY))


def read_history(stage: Stage, ledger: Ledger) -> None:
    with stage.step("Hudi writes, and we compact and cluster in between"):
        write_history(ledger)
    writes = [each for each in ledger.table.instants() if each["state"] == "COMPLETED"]
    places = [each.get("completionTime", each["time"]) for each in writes]
    ranges = [
        ("0", places[-1]),
        (places[0], places[3]),
        (places[1], places[-2]),
        *zip(places, places[1:], strict=False),
    ]

    with stage.step("We read the table as of each instant as Hudi does"):
        for time in (each["time"] for each in writes):
            expect_same(ours(ledger, "--as-of", time), ledger.table.rows({"as.of.instant": time}), f"as of {time}")
    with stage.step("We read each range's rows as Hudi does, but for late versions that its snapshot lacks"):
        for since, until in ranges:
            found = ours(ledger, "--since", since, "--as-of", until)
            snapshot = ledger.table.rows({"as.of.instant": writes[places.index(until)]["time"]})
            current = {(row["id"], row["note"]) for row in snapshot}
            written = ledger.table.rows(range_options(since, until))
            winners = [row for row in written if row["note"] != "late" or (row["id"], "late") in current]
            expect_same(found, winners, f"from {since} to {until}")
    with stage.step("We read each range's changes as Hudi does"):
        for since, until in (("0", places[-2]), *ranges[1:3]):
            expect_same(*changes(ledger, since, until), f"the changes from {since} to {until}")
    with stage.step("We give the rows that an overwrite replaced as deletes"):
        found, theirs = changes(ledger, places[-2], places[-1])
        replaced = [row for row in ledger.table.rows({"as.of.instant": writes[-2]["time"]}) if row["region"] == "west"]
        deleted = [row["before"] for row in found if row["op"] == "d"]
        expect_same(deleted, without(replaced, "amount", *META_COLUMNS), "the deletes")
    step = "We read an overwrite's changes as Hudi does"
    if len({json.dumps(row) for row in theirs}) < len(theirs):
        stage.skip(step, "Hudi repeats one row of a replaced file group in place of the others")
    else:
        with stage.step(step):
            expect_same(found, theirs, "the changes of the overwrite")
    with stage.step("We refuse what is cleaned, and read from the instant that we name"):
        ledger.serve("clean", "--keep-versions", "1")
        for flags in (["--as-of", writes[1]["time"]], ["--since", places[1]], ["--changes", "--since", "0"]):
            result = stage.laketender.run(["read", ledger.table.base_path, *flags])
            expect(result.returncode == 3 and not result.stdout, f"{flags} gave the status {result.returncode}")
        oldest = result.stderr.strip().removesuffix(".")[-17:]
        expect_same(ours(ledger, "--as-of", oldest), ledger.table.rows({"as.of.instant": oldest}), f"as of {oldest}")


def write_history(ledger: Ledger) -> None:
    ledger.write("insert", range(20))
    ledger.write("upsert", range(10, 30))
    ledger.write("delete", range(5, 12))
    ledger.write("upsert", range(15, 25))
    ledger.serve("compact")
    late = [{**row_of(number, 0), "note": "late"} for number in (0, 16, 17)]
    ledger.table.write("upsert", ledger.builder.frame(late), SERVICES_OFF)
    ledger.write("upsert", range(8, 14))
    ledger.serve("cluster", "--quiet-minutes", "0")
    ledger.write("upsert", range(20, 24))
    ledger.write("insert_overwrite", [1, 41])


def range_options(since: str, until: str) -> dict[str, str]:
    """The releases differ in whether the start is included, so it is put where no write is."""
    return {
        QUERY + "type": "incremental",
        "hoodie.datasource.read.begin.instanttime": "000" if since == "0" else str(int(since) + 1),
        "hoodie.datasource.read.end.instanttime": until,
    }


def ours(ledger: Ledger, *flags: str) -> list[Row]:
    return ledger.stage.laketender.read(ledger.table.base_path, *flags)


def changes(ledger: Ledger, since: str, until: str) -> tuple[list[Row], list[Row]]:
    """Ours, and Hudi's."""
    found = ours(ledger, "--changes", "--since", since, "--as-of", until)
    theirs = ledger.table.rows({**range_options(since, until), QUERY + "incremental.format": "cdc"})
    expect(theirs, f"Hudi finds no change from {since} to {until}")
    return list(map(change_of, found)), list(map(change_of, theirs))


def change_of(row: Row) -> Row:
    """Hudi gives an image as JSON text, in which a decimal is a number or its bytes."""

    def image(value: Any) -> Any:
        found = json.loads(value) if isinstance(value, str) else value
        return found and without([found], "amount", *META_COLUMNS)[0]

    return {"op": row["op"], "ts_ms": row["ts_ms"], "before": image(row["before"]), "after": image(row["after"])}


def expect_same(found: Any, expected: Any, what: str) -> None:
    actual, wanted = (
        sorted(json.dumps(row, sort_keys=True) for row in without(rows, FILE_NAME, SEQUENCE_NUMBER))
        for rows in (found, expected)
    )
    extra, missing = ([row for row in a if row not in b][:2] for a, b in ((actual, wanted), (wanted, actual)))
    expect(
        actual == wanted, f"{what}: {len(actual)} rows for {len(wanted)}. Only ours: {extra}. Only Hudi's: {missing}"
    )
