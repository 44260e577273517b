"""Backs off when another controller keeps undoing a write. Otherwise the two would take turns for ever."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import orjson
from cachetools import LRUCache

from kubebus_engine import Cluster, Key, Manifest, dig, key_of
from kubebus_engine.client.protocol import read_live
from kubebus_engine.client.wrapper import Answer, ClusterWrapper, Request
from kubebus_engine.core import fields
from kubebus_engine.ssa.diff import writable
from kubebus_runtime.api.outcome import Condition, Halt
from kubebus_runtime.api.reads import version_of

# A write that has to be repeated within this time counts as undone by a program, and not by a person.
_PROMPT_SECONDS = 30.0
_FREE_REPEATS = 5
_LONGEST_PAUSE = 300.0
_REMEMBERED_OBJECTS = 4096
_MOST_FIELDS = 3


class HeldBack(Halt):
    """A write was not sent, because it would only be undone again."""


class _Streak(NamedTuple):
    content: int  # a hash of what was written
    writes: int
    next_write: float


class Fights:
    """For each object that this process wrote lately: how often in a row it had to write the very same thing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._streaks: LRUCache[tuple[str, Key], _Streak] = LRUCache(_REMEMBERED_OBJECTS)

    def pause(self, server: str, key: Key, content: int) -> float:
        """Seconds until this write may be sent."""
        streak = self._streak(server, key, content)
        return max(0.0, streak.next_write - self._clock()) if streak else 0.0

    def record(self, server: str, key: Key, content: int) -> None:
        streak = self._streak(server, key, content)
        writes = streak.writes + 1 if streak else 1
        pause = min(2.0 ** min(writes - _FREE_REPEATS, 16), _LONGEST_PAUSE) if writes > _FREE_REPEATS else 0.0
        self._streaks[server, key] = _Streak(content, writes, self._clock() + pause)

    def _streak(self, server: str, key: Key, content: int) -> _Streak | None:
        streak = self._streaks.get((server, key))
        goes_on = streak and streak.content == content and self._clock() < streak.next_write + _PROMPT_SECONDS
        return streak if goes_on else None


class Damped(ClusterWrapper):
    """Raises HeldBack in place of a write that keeps being undone. Status and deletions are never held back."""

    def __init__(self, inner: Cluster, fights: Fights) -> None:
        super().__init__(inner)
        self._fights = fights

    async def around(self, request: Request, send: Callable[[], Awaitable[Answer]]) -> Answer:
        verb, target, body, dry_run, subresource = request
        is_plain = verb != "create" and isinstance(body, dict) and subresource != "status" and not dry_run
        # A patch of managedFields alone prepares an apply, and must not break that apply's streak.
        if not (is_plain and any(writable(body).values())):
            return await send()
        key, content = key_of(target), hash(orjson.dumps(writable(body), default=str, option=orjson.OPT_NON_STR_KEYS))
        if pause := self._fights.pause(self.server, key, content):
            live = await read_live(self.inner, target)
            message = f"{key}: {_culprit(body, live, self.manager)}; it is written back at growing intervals"
            raise HeldBack(Condition.failed("FieldConflict", message), pause)
        answer = await send()
        if version_of(answer) != version_of(body):
            self._fights.record(self.server, key, content)
        return answer


def _culprit(wanted: Manifest, live: Manifest | None, ours: str) -> str:
    """Whoever changes a field becomes its owner. Removing one leaves no such trace."""
    if live is None:
        return "another controller keeps deleting it"
    entries = dig(live, "metadata", "managedFields", default=())
    others = [entry for entry in entries if entry.get("manager") != ours and entry.get("subresource") != "status"]
    for entry in others:
        owned = fields.paths(fields.union([entry]), leaves_only=True)
        differing = [
            path for path in owned if fields.lookup(wanted, path) not in (fields.ABSENT, fields.lookup(live, path))
        ]
        if differing:
            names = ", ".join(".".join(step[2:] for step in path) for path in differing[:_MOST_FIELDS])
            return f"{entry['manager']} keeps changing {names}"
    latest = max(others, key=lambda entry: entry.get("time", ""), default=None)
    suspect = f", perhaps {latest['manager']}," if latest else ""
    return f"another controller{suspect} keeps removing fields"
