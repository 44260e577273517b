"""Argo CD Applications as text."""

import re
from collections.abc import Callable, Sequence

from kubebus.output.console import Style, print_json
from kubebus.output.display import one_line, print_table
from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_engine.core.argo_cd import project_of, sources_of
from kubebus_engine.core.urls import without_login


def print_list(applications: Sequence[Manifest], notes: Callable[[Manifest], list[str]] = lambda _: []) -> None:
    """`notes` gives what stands before an Application's own conditions."""
    rows = []
    for each in applications:
        key, status = key_of(each), each.get("status")
        types = [entry["type"] for entry in dig(status, "conditions", default=())]
        conditions = ",".join(dict.fromkeys([*notes(each), *_operation_notes(status), *types]))
        rows.append((key.namespace, key.name, *_states(status), _revisions(dig(status, "sync")), conditions))
    print_table(("NAMESPACE", "NAME", "SYNC", "HEALTH", "REVISION", "CONDITIONS"), rows)


def print_outcome(applications: Sequence[Manifest], style: Style, *, as_list: bool) -> None:
    if style is Style.JSON:
        print_json(applications if as_list else next(iter(applications), None))
    elif applications and as_list:
        print_list(applications)
    elif applications:
        print_application(applications[0])


def print_application(application: Manifest) -> None:
    spec, status = application.get("spec"), application.get("status")
    (sync, health), operation = _states(status), dig(status, "operationState")
    cluster = dig(spec, "destination", "name") or dig(spec, "destination", "server")
    lines = [
        ("Application", f"{key_of(application).namespace}/{key_of(application).name}"),
        ("Project", project_of(spec)),
        ("Destination", f"{dig(spec, 'destination', 'namespace') or '-'} on {cluster}"),
        *(("Source", _source(each)) for each in sources_of(spec)),
        ("Sync", f"{sync} at {_revisions(dig(status, 'sync'))}"),
        ("Health", health),
        *([("Operation", f"{operation['phase']}: {operation.get('message', '')}")] if operation else ()),
        *((each["type"], each["message"]) for each in dig(status, "conditions", default=())),
    ]
    for name, text in lines:
        print(f"{name + ':':<13} {one_line(text)}")
    if resources := dig(status, "resources"):
        print()
        print_table(("RESOURCE", "SYNC", "HEALTH", "MESSAGE"), map(_resource, resources))


def print_history(entries: Sequence[Manifest]) -> None:
    rows = (
        (each["id"], each["deployedAt"], _revisions(each), dig(each, "initiatedBy", "username") or "automated")
        for each in entries
    )
    print_table(("ID", "DEPLOYED", "REVISION", "BY"), rows)


def _operation_notes(status: Manifest | None) -> list[str]:
    """Status has no condition for a sync that is being retried, or for one that was asked for and failed."""
    operation = dig(status, "operationState", default={})
    if operation.get("phase") == "Running":
        return [f"SyncFailed(retry {operation['retryCount']})" if operation.get("retryCount") else "Syncing"]
    return ["SyncFailed"] * (operation.get("phase") in ("Failed", "Error") and _states(status)[0] != "Synced")


def _resource(entry: Manifest) -> tuple[object, ...]:
    key = Key(*(entry.get(name, "") for name in Key._fields))
    sync = "hook" if entry.get("hook") else "to prune" if entry.get("requiresPruning") else entry.get("status", "-")
    return key, sync, dig(entry, "health", "status", default="-"), dig(entry, "health", "message", default="")


def _states(status: Manifest | None) -> tuple[str, str]:
    return dig(status, "sync", "status", default="Unknown"), dig(status, "health", "status", default="Unknown")


def _revisions(fields: Manifest | None) -> str:
    revisions = dig(fields, "revisions") or [dig(fields, "revision") or "-"]
    return ",".join(each[:7] if re.fullmatch("[0-9a-f]{40}", each) else each for each in revisions)


def _source(source: Manifest) -> str:
    url = without_login(str(dig(source, "repoURL")))
    return f"{dig(source, 'chart') or dig(source, 'path') or '-'} in {url} at {dig(source, 'targetRevision') or 'HEAD'}"
