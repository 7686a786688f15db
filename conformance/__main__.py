"""Has stock Apache Hudi judge what Laketender reads and writes. Without options, runs a sample of the cases."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from conformance import selection
from conformance.bundles import bundle
from conformance.cases.catalog import RECIPES
from conformance.isolation import in_own_process
from conformance.judge import Run, judge_cases, regenerate_cases
from conformance.product import Laketender
from conformance.readers.judge import judge_with_readers
from conformance.readers.tables import READER_CASES
from conformance.releases import ALL, PREFIX


def main() -> int:
    parser = argument_parser()
    arguments = parser.parse_args()
    try:
        chosen = choose_cases(arguments)
    except ValueError as error:
        parser.error(str(error))
    work = {release: selection.of_release(chosen, release) for release in arguments.release or PREFIX}
    for_readers = [] if arguments.release else [name for name in chosen if name in READER_CASES]
    if not any(work.values()) and not for_readers:
        parser.error("none of the chosen cases belongs to that release")
    if arguments.list:
        print(*(name for names in work.values() for name in names), *for_readers, sep="\n")
        return 0

    laketender = Laketender(arguments.laketender.resolve())
    action = judge_cases if arguments.regenerate is None else regenerate_cases
    scratch = Path(tempfile.mkdtemp(prefix="laketender-")).resolve()
    verdicts: Counter[str] = Counter()
    for release, names in work.items():
        if names:
            print(f"Hudi {release}: {len(names)} cases", flush=True)
            verdicts += in_own_process(partial(action, Run(release, bundle(release), scratch, laketender, names)))
    if for_readers:
        print(f"Other readers: {len(for_readers)} cases", flush=True)
        verdicts += judge_with_readers(for_readers, laketender, scratch)
    if not verdicts["failed"]:
        shutil.rmtree(scratch)
    print(f"{verdicts['passed']} passed, {verdicts['failed']} failed, {verdicts['skipped']} skipped")
    return 1 if verdicts["failed"] or not verdicts["passed"] else 0


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npm run conformance --", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--full", action="store_true", help="every test table, crash case and self-test, and more seeds")
    which.add_argument("--only", metavar="NAME,...", help="these cases; * matches anything")
    which.add_argument("--seed", type=seeds, metavar="N,N-M,...", help="the random tables of these seeds")
    which.add_argument(
        "--regenerate", nargs="*", metavar="NAME", help="have Hudi write these test tables (or all) anew"
    )
    parser.add_argument("--release", action="append", choices=PREFIX, help="only the cases of this Hudi release")
    parser.add_argument("--list", action="store_true", help="print the names of the chosen cases, and stop")
    parser.add_argument(
        "--laketender", type=Path, default=Laketender().script, metavar="SCRIPT", help="another build's laketender.js"
    )
    return parser


def choose_cases(arguments: argparse.Namespace) -> list[str]:
    if arguments.regenerate is not None:
        stored = [name for name, recipe in RECIPES.items() if recipe.stored]
        return matching(",".join(arguments.regenerate), list(RECIPES)) if arguments.regenerate else stored
    if arguments.only is not None:
        seeded = [name for name in arguments.only.split(",") if selection.seed_of(name) is not None]
        return matching(arguments.only, [*selection.everything(), *seeded])
    if arguments.seed is not None:
        return selection.random_cases(arguments.seed, arguments.release or ALL)
    return selection.everything() if arguments.full else selection.SAMPLE


def matching(patterns: str, known: list[str]) -> list[str]:
    chosen: dict[str, None] = {}
    for pattern in patterns.split(","):
        names = [name for name in known if fnmatchcase(name, pattern)]
        if not names:
            raise ValueError(f"no case is named '{pattern}'; --full --list prints the names")
        chosen |= dict.fromkeys(names)
    return list(chosen)


def seeds(text: str) -> list[int]:
    spans = [part.split("-", 1) for part in text.split(",")]
    return sorted({seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)})


if __name__ == "__main__":
    sys.exit(main())
