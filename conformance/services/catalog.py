"""Importing a module registers its stories."""

from conformance.services import (
    archival,
    cleaning,
    clustering,
    expiry,
    history,
    locks,
    metadata,
    planning_readers,
    returning_keys,
    rollback,
    rounds,
    s3,
    snapshots,
    spark,
    strategies,
    writer,
    writer_features,
)
from conformance.services.story import STORIES

__all__ = [
    "STORIES",
    "archival",
    "cleaning",
    "clustering",
    "expiry",
    "history",
    "locks",
    "metadata",
    "planning_readers",
    "returning_keys",
    "rollback",
    "rounds",
    "s3",
    "snapshots",
    "spark",
    "strategies",
    "writer",
    "writer_features",
]
