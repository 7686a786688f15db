"""The names of the cases, and which of them a run takes."""

import re
from collections.abc import Sequence

from conformance.checks.sabotage import SABOTAGES
from conformance.product import FIXTURES
from conformance.readers.tables import READER_CASES
from conformance.releases import ALL, PREFIX
from conformance.services.catalog import STORIES

CRASHES = {f"{PREFIX[release]}crash": f"{PREFIX[release]}mor_replaced" for release in ALL}
"""Each crash case, and the fixture that it starts from."""

BRIEF_CRASH = "v8_crash_brief"
"""The first steps of v8_crash. The sample has the others on version 9."""

SAMPLE = [
    "v9_mor_metadata_indexes",
    *("v6_mor_failed_write", "v6_selftest_wrong_values"),
    BRIEF_CRASH,
    *(name for name, story in STORIES.items() if story.in_sample),
]
FULL_SEEDS = range(1, 6)


def everything() -> list[str]:
    fixtures = sorted(case.parent.name for case in FIXTURES.glob("*/case.json"))
    return [
        *fixtures,
        *CRASHES,
        BRIEF_CRASH,
        *SABOTAGES,
        *STORIES,
        *random_cases(list(FULL_SEEDS)),
        *random_cases([1, 2], ("1.1.1",)),
        *READER_CASES,
    ]


def random_cases(seeds: list[int], releases: Sequence[str] = ALL) -> list[str]:
    return [f"{PREFIX[release]}random_{seed}" for release in releases for seed in seeds]


def seed_of(name: str) -> int | None:
    match = re.fullmatch(rf"(?:{'|'.join(PREFIX.values())})random_(\d+)", name)
    return int(match[1]) if match else None


def of_release(names: list[str], release: str) -> list[str]:
    return [name for name in names if name.startswith(PREFIX[release])]
