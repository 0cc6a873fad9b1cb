"""Compares the index of a new lineage with that of the lineage whose site it replaces."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple


class EarlierSite(NamedTuple):
    """The finished site of the lineage that this run replaces. It has the same settings and site version."""

    index: Path
    """The index from which that site was rendered."""
    rewritten: Collection[int]
    """The sequences at which both lineages have an event, but not the same one."""
