"""A dense write history: every key meets its own seeded sequence of events, so one table covers many orders."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from conformance.cases.builder import TableBuilder
from conformance.rows import Row

RANKS = 5
BASE_RANK = 2
COMMITS = ("insert", "upsert", "delete", "upsert", "upsert")
LEGEND = (
    "One entry per commit. i: insert, u: upsert, d: upsert of a row marked as deleted, each with the rank of its "
    "ordering value (higher is newer); X: the delete operation, which has no ordering value; -: not written."
)


@dataclass(frozen=True)
class Event:
    key: int
    commit: int
    rank: int
    """Stands for the ordering value: 0 is the oldest."""
    deleted: bool

    @property
    def id(self) -> str:
        return f"k{self.key:04d}"

    @property
    def label(self) -> str:
        kind = "d" if self.deleted else "i" if self.commit == 0 else "u"
        return f"{kind}{self.rank}"


RowMaker = Callable[[Event, Random], Row]


def write_history(
    table: TableBuilder,
    row_of: RowMaker,
    keys: int = 240,
    commits: tuple[str, ...] = COMMITS,
    marked_deletes: bool = True,
    reinserts: bool = True,
) -> None:
    """With `reinserts` off, a key that met the delete operation is never written again."""
    events, values = Random(1), Random(2)
    stories: dict[str, list[str]] = {}
    closed: set[int] = set()
    for commit, operation in enumerate(commits):
        rows = []
        for key in range(keys):
            event = draw_event(events, key, commit, operation, marked_deletes)
            story = stories.setdefault(f"k{key:04d}", [])
            if event is None or key in closed:
                story.append("-")
                continue
            story.append("X" if operation == "delete" else event.label)
            rows.append(row_of(event, values))
            if operation == "delete" and not reinserts:
                closed.add(key)
        table.write(operation, "see events", rows)
    table.facts |= {"eventsLegend": LEGEND, "events": {key: " ".join(story) for key, story in stories.items()}}


def draw_event(random: Random, key: int, commit: int, operation: str, marked_deletes: bool) -> Event | None:
    chance, rank, marked = random.random(), random.randrange(RANKS), random.random() < 0.3
    if commit == 0:
        return Event(key, commit, BASE_RANK, False)
    if chance > (0.25 if operation == "delete" else 0.7):
        return None
    return Event(key, commit, rank, marked and marked_deletes and operation != "delete")
