"""A project's sync windows."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from croniter import croniter
from pydantic import ValidationError

from kubebus_application.models import Seconds, Target
from kubebus_engine import InputError, Manifest
from kubebus_engine.core.globs import matches
from kubebus_runtime import Model


class Window(Model):
    kind: Literal["allow", "deny"]
    schedule: str
    duration: Seconds
    time_zone: str = ""
    manual_sync: bool = False
    sync_overrun: bool = False
    and_operator: bool = False
    applications: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()

    def applies(self, application: str, target: Target) -> bool:
        asked = [
            (self.applications, [application]),
            (self.clusters, list(filter(None, (target.name, target.server)))),
            (self.namespaces, [target.namespace]),
        ]
        found = [any(matches(g, text, braces=True) for g in globs for text in texts) for globs, texts in asked if globs]
        return bool(found) and (all(found) if self.and_operator else any(found))

    def is_active(self, now: datetime) -> bool:
        if len(self.schedule.split()) != 5:
            raise ValueError("a schedule has five fields")
        earliest = (now - timedelta(seconds=self.duration)).astimezone(ZoneInfo(self.time_zone or "UTC"))
        return bool(croniter(self.schedule, earliest).get_next(datetime) <= now)


def blocking_window(
    entries: Sequence[Manifest],
    application: str,
    target: Target,
    now: datetime,
    *,
    is_manual: bool,
    started: datetime | None = None,
) -> str | None:
    """Why no sync may run now, or None. One that `started` while it was permitted may finish under `syncOverrun`."""
    try:
        windows = [each for each in map(Window.model_validate, entries) if each.applies(application, target)]
        active = [each for each in windows if each.is_active(now)]
    except (ValidationError, InputError, ValueError, KeyError, OverflowError):
        return "the project has a malformed sync window"
    blocking = [each for each in active if each.kind == "deny"]
    if not active:
        blocking = [each for each in windows if each.kind == "allow"]
    if not blocking or (is_manual and all(each.manual_sync for each in blocking)):
        return None
    may_finish = started and all(each.sync_overrun for each in blocking)
    if started and may_finish and not blocking_window(entries, application, target, started, is_manual=is_manual):
        return None
    return f"the project's {blocking[0].kind} window '{blocking[0].schedule}' holds syncs back"
