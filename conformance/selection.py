"""The names of the cases, and which of them a run takes."""

import re

from conformance.checks.sabotage import SABOTAGES
from conformance.product import FIXTURES
from conformance.releases import TABLE_VERSION
from conformance.services.catalog import STORIES

CRASHES = {f"v{version}_crash": f"v{version}_mor_replaced" for version in TABLE_VERSION.values()}
"""Each crash case, and the fixture that it starts from."""

SAMPLE = [
    "v9_mor_metadata_indexes",
    *("v6_mor_failed_write", "v6_selftest_wrong_values"),
    "v8_crash",
    *(name for name, story in STORIES.items() if story.in_sample),
]
FULL_SEEDS = range(1, 6)


def everything() -> list[str]:
    fixtures = sorted(case.parent.name for case in FIXTURES.glob("*/case.json"))
    return [*fixtures, *CRASHES, *SABOTAGES, *STORIES, *random_cases(list(FULL_SEEDS))]


def random_cases(seeds: list[int]) -> list[str]:
    return [f"v{version}_random_{seed}" for version in TABLE_VERSION.values() for seed in seeds]


def seed_of(name: str) -> int | None:
    match = re.fullmatch(rf"v(?:{'|'.join(map(str, TABLE_VERSION.values()))})_random_(\d+)", name)
    return int(match[1]) if match else None


def of_release(names: list[str], release: str) -> list[str]:
    return [name for name in names if name.startswith(f"v{TABLE_VERSION[release]}_")]
