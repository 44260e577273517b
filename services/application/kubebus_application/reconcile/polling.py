"""When an Application looks at its repositories, and what it does about a commit that changes nothing for it.

All Applications of a repository share a round: its first poll asks the server, and the rest use that answer.
"""

import time
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from kubebus_application.models import ApplicationSpec, revisions_in
from kubebus_engine import Key, Manifest, merge_patch
from kubebus_engine.client.connections import StillConnecting
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_engine.sources.rendered import Rendered
from kubebus_runtime import Condition, Polled, timestamp

_SPREAD = 0.25  # the part of a round over which the polls are spread, so that other work gets in between


@dataclass(frozen=True)
class Rounds:
    seconds: float
    start: float  # of some round, in Unix time
    place: float  # of this Application within a round

    @classmethod
    def of(cls, key: Key, spec: ApplicationSpec, seconds: float) -> "Rounds":
        repository = normalize_git_url(next((str(each.get("repoURL", "")) for each in spec.blocks), ""))
        return cls(seconds, _fraction(repository) * seconds, _fraction(key.path) * _SPREAD * seconds)

    def longest_age(self, pushed_at: float) -> float:
        """How old a look may be: it is from this round, and from after a push."""
        now = time.time()
        return max(0.0, min((now - self.start) % self.seconds, now - pushed_at))

    def until_next(self) -> float:
        return self.seconds - (time.time() - self.start - self.place) % self.seconds


@dataclass(frozen=True)
class Resting:
    """An Application that has nothing to do until its manifests change. It is the `Poll` that its pass leaves behind.

    `render` takes the longest age of a look, and gives None if something else calls for a whole pass.
    """

    rounds: Rounds
    spec: ApplicationSpec
    content: object
    condition: Condition
    render: Callable[[float], Awaitable[Rendered | None]]

    async def __call__(self, application: Manifest, pushed_at: float) -> Polled | None:
        try:
            rendered = await self.render(self.rounds.longest_age(pushed_at))
        except StillConnecting as connecting:
            return Polled(application, self.condition, connecting.retry_after)
        if rendered is None or content_of(rendered) != self.content:
            return None
        status, revisions = application["status"], self.spec.revision_fields(rendered.revisions)
        if merge_patch(status["sync"], revisions) != status["sync"]:
            status = status | {"sync": status["sync"] | revisions, "reconciledAt": timestamp()}
        condition = replace(self.condition, message=summary_of(status))
        return Polled(application | {"status": status}, condition, self.rounds.until_next())


def content_of(rendered: Rendered) -> object:
    """All that a pass takes from a render, except its revisions."""
    return rendered.digest, rendered.types, rendered.repeated, rendered.gaps, rendered.withheld


def summary_of(status: Manifest) -> str:
    revisions = ", ".join(each[:12] for each in revisions_in(status["sync"]))
    return f"{status['sync']['status']} at {revisions}, and {status['health']['status']}"


def _fraction(text: str) -> float:
    return zlib.crc32(text.encode()) / 2**32
