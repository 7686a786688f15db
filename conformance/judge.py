"""Runs cases against one Hudi release, in one JVM, and prints what came of each."""

import json
import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from conformance.cases.builder import MOR, TableBuilder
from conformance.cases.catalog import RECIPES
from conformance.cases.export import export, unpack
from conformance.checks import steps
from conformance.checks.sabotage import SABOTAGES, judge_sabotage
from conformance.checks.steps import Outcome, Step, run_steps
from conformance.checks.trial import Subject, Trial
from conformance.generator.histories import write_random_table
from conformance.hudi.frames import parse_schema, to_rows
from conformance.hudi.s3a import s3_class_path
from conformance.hudi.session import Hudi, root_cause, start_hudi
from conformance.product import FIXTURES, Laketender
from conformance.rows import FILE_NAME, SEQUENCE_NUMBER, format_rows, load_rows
from conformance.selection import BRIEF_CRASH, CRASHES, seed_of
from conformance.services.catalog import STORIES
from conformance.services.story import Stage


@dataclass(frozen=True)
class Run:
    release: str
    bundle: Path
    scratch: Path
    laketender: Laketender
    names: list[str]


def judge_cases(run: Run) -> Counter[str]:
    return each_case(run, judge_case)


def regenerate_cases(run: Run) -> Counter[str]:
    return each_case(run, regenerate_case)


def each_case(run: Run, work: Callable[[Hudi, Run, str], list[Outcome]]) -> Counter[str]:
    verdicts: Counter[str] = Counter()
    needs_s3 = any(STORIES[name].on_s3 for name in run.names if name in STORIES)
    class_path = s3_class_path(run.bundle, run.scratch) if needs_s3 else []
    hudi = start_hudi(run.release, run.bundle, run.scratch, class_path=class_path)
    try:
        for name in run.names:
            started = time.monotonic()
            outcomes = work(hudi, run, name)
            verdicts += conclude(name, outcomes, time.monotonic() - started, run.scratch / name)
            # Hudi caches the frames of a write, and nothing else would free them.
            hudi.spark.catalog.clearCache()
    finally:
        hudi.stop()
    return verdicts


def judge_case(hudi: Hudi, run: Run, name: str) -> list[Outcome]:
    folder = run.scratch / name

    def begin(subject: Subject) -> Trial:
        return Trial.begin(subject, hudi, run.laketender, "served")

    if name in STORIES:
        return STORIES[name].run(Stage(hudi, run.laketender, folder))
    if (seed := seed_of(name)) is not None:
        try:
            subject = generate_subject(hudi, seed, folder)
        except (Py4JJavaError, PySparkException) as error:
            return [Outcome("Hudi writes and reads the history", "skipped", root_cause(error))]
        return list(run_steps(begin(subject), [steps.WE_READ, *steps.SERVE]))
    if sabotage := SABOTAGES.get(name):
        return [judge_sabotage(begin(load_subject(sabotage.fixture, folder)[0]), sabotage)]
    if name == BRIEF_CRASH:
        return list(run_steps(begin(load_subject(CRASHES["v8_crash"], folder)[0]), steps.BRIEF_CRASH))
    subject, case = load_subject(CRASHES.get(name, name), folder)
    return list(run_steps(begin(subject), steps.CRASH if name in CRASHES else steps_for(case)))


def steps_for(case: dict[str, Any]) -> list[Step]:
    if word := case.get("refused"):
        return [steps.refusal("read", word), steps.refusal("compact", word)]
    if case["type"] != MOR:
        return [steps.WE_READ]
    unfinished = [instant["time"] for instant in case["pendingInstants"] if instant["action"] == "deltacommit"]
    if case["tableVersion"] == 6 and unfinished:
        # Version 6 files a write under the slice that it began on, so planning behind it can lose its rows.
        return [steps.WE_READ, steps.refusal("compact", unfinished[0])]
    return [steps.WE_READ, *steps.SERVE]


def load_subject(fixture: str, folder: Path) -> tuple[Subject, dict[str, Any]]:
    case = json.loads((FIXTURES / fixture / "case.json").read_text(encoding="utf-8"))
    schema = parse_schema(", ".join(f"`{name}` {kind}" for name, kind in case["columns"].items()))
    table = unpack(FIXTURES / fixture / "table.tar.gz", folder)
    options = case["writerOptions"]
    if fixture.endswith("_record_index"):
        # Without the server, 1.2.0 cannot write to a table that has both a secondary index and column stats.
        options = {**options, "hoodie.embed.timeline.server": "true"}
    return Subject(table, options, schema, load_rows(FIXTURES / fixture / "expected.jsonl")), case


def generate_subject(hudi: Hudi, seed: int, folder: Path) -> Subject:
    builder = TableBuilder(hudi, folder / "table")
    write_random_table(builder, seed)
    frame = builder.table.frame().drop(SEQUENCE_NUMBER, FILE_NAME)
    rows = to_rows(frame)
    case = {"seed": seed, "writerOptions": builder.table.options, "steps": builder.steps, "columns": dict(frame.dtypes)}
    (folder / "case.json").write_text(json.dumps(case, indent=2), encoding="utf-8")
    (folder / "expected.jsonl").write_text(format_rows(rows), encoding="utf-8")
    return Subject(builder.table.path, builder.table.options, frame.schema, rows)


def regenerate_case(hudi: Hudi, run: Run, name: str) -> list[Outcome]:
    recipe = RECIPES[name]
    target = FIXTURES if recipe.stored else run.bundle.parent.parent / "tables"
    target.mkdir(exist_ok=True)
    try:
        export(hudi, recipe, run.scratch / name, target)
    except (Py4JJavaError, PySparkException, RuntimeError) as error:
        return [Outcome("Hudi writes the table", "failed", root_cause(error))]
    print(f"wrote {target / name}")
    return [Outcome("Hudi writes the table", "passed")]


def conclude(name: str, outcomes: list[Outcome], seconds: float, folder: Path) -> Counter[str]:
    """Prints what came of a case, and deletes its folder unless a step has failed."""
    report(name, outcomes, seconds)
    if any(outcome.verdict == "failed" for outcome in outcomes):
        print(f"    kept in {folder}; to repeat: npm run conformance -- --only {name}", flush=True)
    else:
        shutil.rmtree(folder, ignore_errors=True)
    return Counter(outcome.verdict for outcome in outcomes)


def report(name: str, outcomes: list[Outcome], seconds: float) -> None:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    mark = "FAIL" if verdicts["failed"] else "ok  " if verdicts["passed"] else "skip"
    seed = "" if seed_of(name) is None else f" (seed {seed_of(name)})"
    print(f"{mark} {name}{seed}: {verdicts['passed']} of {len(outcomes)} steps, {seconds:.0f} s", flush=True)
    by_reason: dict[tuple[str, str], list[str]] = {}
    for outcome in outcomes:
        if outcome.verdict != "passed":
            by_reason.setdefault((outcome.verdict, outcome.reason), []).append(f"'{outcome.step}'")
    for (verdict, reason), names in by_reason.items():
        print(f"    {verdict} {', '.join(names)}: {reason}", flush=True)
