"""`maxUpdate`: which clusters may take a change now.

The profile holds back a changed spec by not copying it to a summary, and a change to any other input by not giving
the summary a token (records/tokens.py). The profile's status remembers who has a place.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """Where one cluster stands."""

    has_spec: bool = False
    provisioned: bool = False
    available: bool = True  # ready, and not paused
    waiting: bool = False  # its summary has asked for a token
    has_token: bool = False
    wave: int = 0
    has_current_inputs: bool | None = None  # None unless the profile has checked

    @property
    def is_behind(self) -> bool:
        return not self.has_spec or (self.waiting and not self.has_token)

    @property
    def is_done(self) -> bool:
        return self.has_spec and self.provisioned


@dataclass(frozen=True)
class Rollout(Generic[T]):
    admitted: Sequence[T] = ()  # may take their change now
    updating: Sequence[T] = ()  # have a place, longest first
    updated: Sequence[T] = ()
    held: Sequence[T] = ()  # wait for `wave` to finish
    wave: int = 0


def limit_of(max_update: int | str, clusters: int) -> int:
    """0 means no limit. Text is a percentage, with or without the sign."""
    return max_update if isinstance(max_update, int) else math.ceil(int(max_update.rstrip("%")) * clusters / 100)


def advance(
    previous: Rollout[T], clusters: Mapping[T, Progress], limit: int, *, others_wait: bool = False
) -> Rollout[T]:
    """A cluster keeps its place until it is provisioned, even if it turns unready or is paused."""
    behind = [key for key, each in clusters.items() if each.is_behind]
    if not limit:
        return Rollout(behind)
    queue = [key for key in behind if clusters[key].available]
    placed = [key for key in previous.updating if key in clusters and not clusters[key].provisioned]
    if not (queue or placed or others_wait):
        return Rollout()
    # A cluster that fails after taking the change takes a place again. One that was down before it began does not.
    updated = set(previous.updated)
    failing = [
        key
        for key, each in clusters.items()
        if not each.provisioned and (each.has_token or (not each.is_behind and (each.available or key in updated)))
    ]
    unfinished, queued = list(dict.fromkeys([*placed, *failing])), set(queue)
    # If more have failed than the limit allows, only the first of them get the next change.
    updating = unfinished[:limit] + [key for key in unfinished[limit:] if key not in queued]
    # Broken clusters come first, because a change is likely to be their correction.
    newcomers = sorted((key for key in queue if key not in updating), key=lambda key: clusters[key].provisioned)
    updating += newcomers[: max(0, limit - len(updating))]
    done = [key for key, each in clusters.items() if each.is_done]
    return Rollout([key for key in updating if key in queued], updating, done)
