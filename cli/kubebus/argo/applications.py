"""Finds Applications, edits them, and tells when the worker has caught up with them."""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from kubebus.errors import CommandError
from kubebus_engine import Client, Conflict, Manifest, Selector, annotation, dig, key_of
from kubebus_engine.core import annotations
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_engine.core.objects import without_empties

REFRESH = "argocd.argoproj.io/refresh"
_POLL_SECONDS, _WORTH_A_LIST = 0.2, 10


def home(namespace: str | None) -> str:
    return namespace or os.environ.get("KUBEBUS_APPLICATION_NAMESPACE") or "argocd"


@dataclass(frozen=True)
class Applications:
    client: Client
    namespace: str

    async def read(self, name: str) -> Manifest:
        if (found := await self.client.get(APPLICATION, name, self.namespace)) is None:
            raise CommandError(
                f"there is no Application {name} in the namespace {self.namespace}; check its name and -n"
            )
        return found

    async def select(self, names: Sequence[str] | None, selector: str = "") -> list[Manifest]:
        """A selector that matches nothing is an error, so that a script does not take a typo for success."""
        if bool(names) == bool(selector):
            raise CommandError("give either the names of Applications, or -l SELECTOR")
        if names:
            return [await self.read(name) for name in dict.fromkeys(names)]
        if not (found := await self.client.list(APPLICATION, self.namespace, selector=Selector.parse(selector))):
            raise CommandError(f"no Application in the namespace {self.namespace} matches {selector}")
        return found

    async def edit(self, live: Manifest, patch: Callable[[Manifest], Manifest]) -> Manifest:
        """`patch` is asked again if the Application changes meanwhile."""
        while True:
            change = patch(live)
            metadata = change.get("metadata", {}) | {"resourceVersion": live["metadata"]["resourceVersion"]}
            try:
                return await self.client.patch(live, change | {"metadata": metadata})
            except Conflict:
                live = await self.read(key_of(live).name)

    async def annotate(self, live: Manifest, name: str, value: str | None) -> Manifest:
        return await self.client.patch(live, {"metadata": {"annotations": {name: value}}})

    async def follow(
        self, applications: Sequence[Manifest], is_done: Callable[[Manifest], bool], seconds: float
    ) -> dict[str, Manifest | None]:
        """Each as it was last seen, or None if it has gone. It returns once all are done, or when time is up."""
        latest: dict[str, Manifest | None] = {key_of(each).name: each for each in applications}
        deadline = time.monotonic() + seconds
        while (waiting := [name for name, each in latest.items() if each and not is_done(each)]) and (
            time.monotonic() < deadline
        ):
            await asyncio.sleep(_POLL_SECONDS)
            if len(waiting) < _WORTH_A_LIST:
                latest |= {name: await self.client.get(APPLICATION, name, self.namespace) for name in waiting}
            else:
                found = {key_of(each).name: each for each in await self.client.list(APPLICATION, self.namespace)}
                latest |= {name: found.get(name) for name in waiting}
        return latest


def is_paused(application: Manifest) -> bool:
    is_skipped = annotation(application, "argocd.argoproj.io/skip-reconcile").lower() in ("true", "t", "1")
    return is_skipped or annotations.is_paused(application)


def errors_of(application: Manifest) -> list[str]:
    conditions = dig(application, "status", "conditions", default=())
    return [f"{each['type']}: {each['message']}" for each in conditions if each["type"].endswith("Error")]


def shortfall(application: Manifest, aspects: Collection[str]) -> str:
    """What keeps it from being as `wait` asks, or nothing. `aspects` are among sync, health and operation."""
    spec, status = application.get("spec"), application.get("status")
    sync, health = (dig(status, part, "status", default="Unknown") for part in ("sync", "health"))
    if "operation" in aspects and application.get("operation"):
        return f"its operation is under way: {dig(status, 'operationState', 'message') or 'it has not begun'}"
    if not {"sync", "health"}.intersection(aspects):
        return ""
    if sync == "Unknown":
        return next(iter(errors_of(application)), "it has not been compared")
    # Right after an edit, status still describes the spec from before.
    compared = dig(status, "sync", "comparedTo")
    parts = ("sources" if dig(spec, "sources") else "source", "destination")
    is_edited = any(without_empties(dig(compared, each)) != without_empties(dig(spec, each)) for each in parts)
    if is_edited or annotation(application, REFRESH):
        return "its status does not describe its present spec yet"
    if "sync" in aspects and sync != "Synced":
        return next(iter(errors_of(application)), f"it is {sync}")
    return f"it is {health}" if "health" in aspects and health != "Healthy" else ""
