"""`maxUpdate`: which clusters may take a changed spec now."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """Where one cluster stands."""

    has_spec: bool = False
    provisioned: bool = False
    available: bool = True  # ready, and not paused


def limit_of(max_update: int | str, clusters: int) -> int:
    """0 means no limit. Text is a percentage, with or without the sign."""
    return max_update if isinstance(max_update, int) else math.ceil(int(max_update.rstrip("%")) * clusters / 100)


def admitted(clusters: Mapping[T, Progress], limit: int) -> list[T]:
    behind = [cluster for cluster, each in clusters.items() if not each.has_spec]
    if not limit:
        return behind
    busy = sum(each.has_spec and each.available and not each.provisioned for each in clusters.values())
    # Broken clusters first: a correction belongs where the last change failed.
    queue = sorted((each for each in behind if clusters[each].available), key=lambda each: clusters[each].provisioned)
    return queue[: max(0, limit - busy)]
