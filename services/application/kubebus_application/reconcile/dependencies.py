"""`kubebus.dev/depends-on`: the Applications that must be synced and healthy before this one starts a sync."""

import re
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from kubebus_application.models import Application, ApplicationSpec, HasSources, InvalidSpec, revisions_in
from kubebus_application.reconcile.deployment import REFRESH
from kubebus_engine import HealthStatus, Key, Manifest, Phase, SyncStatus, annotation, dig, is_terminating, key_of
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_runtime import Reader

DEPENDS_ON = "kubebus.dev/depends-on"
ERROR, WARNING = "DependencyError", "DependencyWarning"
_REFERENCE = re.compile(r"(?:([a-z0-9-]{1,63})/)?([a-z0-9][a-z0-9.-]{0,252})")


class Dependencies(NamedTuple):
    """`named` has None for one that does not exist. `error` is a cycle, or a mistake in the annotation."""

    named: Sequence[tuple[Key, Manifest | None]] = ()
    error: str = ""

    def obstacle(self, spec: HasSources, revisions: Sequence[str]) -> str:
        """Why no sync may start, if so. `revisions` are those that the sources of `spec` are at now."""
        if self.error:
            return self.error
        ours = dict(zip(map(_branch, spec.blocks), revisions, strict=False))
        reasons = [(key, _why_not_ready(each, ours)) for key, each in self.named]
        return "; ".join(f"waiting for {key}, which {why}" for key, why in reasons if why)

    def conditions(self, waiting: str = "") -> dict[str, list[str]]:
        """`waiting` is the obstacle, if it holds a sync back. A missing Application is named even if none is due."""
        missing = [f"it depends on {key}, which does not exist" for key, each in self.named if each is None]
        return {ERROR: [self.error]} if self.error else {WARNING: [waiting] if waiting else missing}


async def read_dependencies(application: Manifest, reader: Reader) -> Dependencies:
    try:
        keys = _named_by(application)
    except InvalidSpec as error:
        return Dependencies(error=str(error))
    named = [(key, await reader.get(Application.KIND, key.name, key.namespace)) for key in keys]
    if cycle := await _cycle(key_of(application), keys, reader):
        names = " -> ".join(each.name if each.namespace == reader.root.namespace else _both(each) for each in cycle)
        return Dependencies(named, f"{DEPENDS_ON} forms a cycle, so none of these can sync: {names}")
    return Dependencies(named)


def _both(key: Key) -> str:
    return f"{key.namespace}/{key.name}"


def _named_by(application: Manifest) -> list[Key]:
    keys = []
    for text in filter(None, map(str.strip, annotation(application, DEPENDS_ON).split(","))):
        if not (found := _REFERENCE.fullmatch(text)):
            raise InvalidSpec(f"{DEPENDS_ON}: {text!r} must be NAME or NAMESPACE/NAME, with commas between several")
        keys.append(Application.KIND.key(found[2], found[1] or key_of(application).namespace))
    return list(dict.fromkeys(keys))


async def _cycle(root: Key, named: list[Key], reader: Reader) -> list[Key]:
    """The shortest way from the root back to itself."""
    ways, seen = deque([root, key] for key in named), set(named)
    while ways:
        if (key := (way := ways.popleft())[-1]) == root:
            return way
        application = await reader.get(Application.KIND, key.name, key.namespace)
        try:
            further = [each for each in _named_by(application) if each not in seen] if application else []
        except InvalidSpec:
            continue  # its own status names the mistake
        seen.update(further)
        ways.extend([*way, each] for each in further)
    return []


def _why_not_ready(application: Manifest | None, ours: dict[tuple[str, ...], str]) -> str:
    if application is None:
        return "does not exist"
    if is_terminating(application):
        return "is being deleted"
    status = application.get("status")
    phase = dig(status, "operationState", "phase")
    if application.get("operation") or phase in (Phase.RUNNING, Phase.TERMINATING):
        return "is syncing"
    sync, health = dig(status, "sync", "status"), dig(status, "health", "status")
    if sync and (sync, health) != (SyncStatus.SYNCED, HealthStatus.HEALTHY):
        return f"is {sync} and {health}"
    try:
        spec, compared = ApplicationSpec.of(application, "spec"), ApplicationSpec.of(status, "sync", "comparedTo")
    except InvalidSpec:
        return "has an invalid spec"
    if annotation(application, REFRESH) or _subject(spec) != _subject(compared):
        return "has not been compared with its present spec yet"
    # One commit may change both, and the other may not have polled since.
    for block, theirs in zip(spec.blocks, revisions_in(status and status["sync"]), strict=False):
        if (revision := ours.get(_branch(block), theirs)) != theirs:
            return f"is at {theirs[:12]} of the same repository, and not at {revision[:12]}"
    return ""


def _subject(spec: ApplicationSpec) -> object:
    return spec.blocks, spec.destination, spec.ignore_differences


def _branch(block: Manifest) -> tuple[str, ...]:
    url = normalize_git_url(str(block.get("repoURL", "")))
    return url, *(str(block.get(name) or "") for name in ("chart", "tagPrefix")), block.get("targetRevision") or "HEAD"
