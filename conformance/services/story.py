"""A case that is told as one function, and the register of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from conformance.checks.steps import STEP_ERRORS, Outcome, reason_of
from conformance.hudi.session import Hudi
from conformance.product import Laketender
from conformance.releases import ALL, PREFIX


class StoryEnded(Exception):
    """A step has failed, and the rest depend on it."""


@dataclass
class Stage:
    hudi: Hudi
    laketender: Laketender
    folder: Path
    """Empty at the start, and kept if a step fails."""
    outcomes: list[Outcome] = field(default_factory=list)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        try:
            yield
        except STEP_ERRORS as error:
            self.outcomes.append(Outcome(name, "failed", reason_of(error)))
            raise StoryEnded from error
        self.outcomes.append(Outcome(name, "passed"))

    def skip(self, name: str, reason: str) -> None:
        self.outcomes.append(Outcome(name, "skipped", reason))


Tell = Callable[[Stage], None]


@dataclass(frozen=True)
class Story:
    tell: Tell
    in_sample: bool
    on_s3: bool
    """The JVM needs the jars of s3a."""

    def run(self, stage: Stage) -> list[Outcome]:
        stage.folder.mkdir(parents=True)
        try:
            self.tell(stage)
        except StoryEnded:
            pass
        except STEP_ERRORS as error:
            stage.outcomes.append(Outcome("between steps", "failed", reason_of(error)))
        return stage.outcomes


STORIES: dict[str, Story] = {}


def story(*releases: str, sample: tuple[str, ...] = (), on_s3: bool = False) -> Callable[[Tell], Tell]:
    """Registers a function as the case vN_NAME, by default for every table version. `sample` is those that CI runs."""

    def register(tell: Tell) -> Tell:
        for release in releases or ALL:
            STORIES[PREFIX[release] + tell.__name__] = Story(tell, release in sample, on_s3)
        return tell

    return register
