"""Every recipe. Importing a module registers its recipes."""

from conformance.cases import basics, changelog, evolution, indexes, layouts, logs, ordering, payloads, services
from conformance.cases.builder import RECIPES

__all__ = [
    "RECIPES",
    "basics",
    "changelog",
    "evolution",
    "indexes",
    "layouts",
    "logs",
    "ordering",
    "payloads",
    "services",
]
