"""Drops the repeated list items that `kubectl apply` tolerates and server-side apply refuses. The last one wins.

Only lists in which the API server accepts a repeat are touched. Two volumes of one name, say, remain an error.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kubebus_engine.core.errors import Warn
from kubebus_engine.core.objects import Manifest, dig, key_of, kind_of, maps_in
from kubebus_engine.core.pods import containers_of, pod_template

_IDENTITIES: dict[str, Callable[[Any], object]] = {
    "env": lambda item: dig(item, "name"),
    "finalizers": lambda item: item,
    "hostAliases": lambda item: dig(item, "ip"),
    "imagePullSecrets": lambda item: dig(item, "name"),
    "ports": lambda item: dig(item, "containerPort") and f"{item['containerPort']}/{item.get('protocol') or 'TCP'}",
    "secrets": lambda item: dig(item, "name"),
}
_REFERENCE = re.compile(r"\$\$|\$\([^)]*\)")  # $$ is an escaped dollar sign


def without_duplicates(manifest: Manifest, warn: Warn = lambda _: None) -> Manifest:
    """The manifest itself if nothing is repeated, and otherwise a copy. `warn` is told of each repeat."""
    if not any(_repeats(parent, field) for parent, field in _lists(manifest)):
        return manifest
    manifest = copy.deepcopy(manifest)
    for parent, field in _lists(manifest):
        for index, identity in _repeats(parent, field).items():
            dropped, consequence = parent[field][index], ""
            if field == "env":
                _keep_references(parent["env"], index)
            elif field == "ports" and (name := str(dropped.get("name"))) in _lost_port_names(parent):
                _use_port_numbers(_handlers(parent), "port", {name: dropped["containerPort"]})
                consequence = f", so the port name {name!r} is dropped"
            warn(f"{key_of(manifest)}: {field} lists {identity} more than once; the last one is used{consequence}")
        if repeats := _repeats(parent, field):
            parent[field] = [item for index, item in enumerate(parent[field]) if index not in repeats]
    return manifest


def retarget_services(manifests: list[Manifest]) -> None:
    """Changes Services in place: a `targetPort` whose name `without_duplicates` will drop becomes the number."""
    for template in filter(None, map(pod_template, manifests)):
        lost = {name: number for each in containers_of(template) for name, number in _lost_port_names(each).items()}
        labels = dig(template, "metadata", "labels")
        for service in manifests if lost and isinstance(labels, dict) else ():
            selector = dig(service, "spec", "selector") if kind_of(service).group_kind == ("", "Service") else None
            if selector and isinstance(selector, dict) and selector.items() <= labels.items():
                _use_port_numbers(maps_in(dig(service, "spec", "ports")), "targetPort", lost)


def _lists(manifest: Manifest) -> Iterator[tuple[Any, str]]:
    """Each list that may have repeats, as its parent and its field name."""
    yield manifest.get("metadata"), "finalizers"
    if kind_of(manifest).group_kind == ("", "ServiceAccount"):
        yield manifest, "secrets"
    if template := pod_template(manifest):
        yield from ((dig(template, "spec"), field) for field in ("imagePullSecrets", "hostAliases"))
        yield from ((container, field) for container in containers_of(template) for field in ("env", "ports"))


def _repeats(parent: Any, field: str) -> dict[int, str]:
    """The position and the identity of each item that a later one repeats."""
    items = dig(parent, field)
    identities = [str(_IDENTITIES[field](item) or "") for item in items] if isinstance(items, list) else []
    last = {identity: index for index, identity in enumerate(identities)}
    return {index: identity for index, identity in enumerate(identities) if identity and last[identity] != index}


def _keep_references(env: list[Any], index: int) -> None:
    """`$(NAME)` in a later variable means the definition above it, so it must not lose the one that is dropped."""
    dropped = env[index]
    name, value = dropped["name"], dropped.get("value") or ""
    is_literal = "valueFrom" not in dropped and isinstance(value, str) and "$" not in value
    new_name = f"{name}_SHADOWED_{index}"
    replacement = {f"$({name})": value if is_literal else f"$({new_name})"}
    for later in maps_in(env[index + 1 :]):
        if isinstance(text := later.get("value"), str):
            later["value"] = _REFERENCE.sub(lambda found: replacement.get(found[0], found[0]), text)
            if later["value"] != text and not is_literal:
                dropped["name"] = new_name
        if later.get("name") == name:
            return


def _lost_port_names(container: Manifest) -> dict[str, Any]:
    repeats = _repeats(container, "ports")
    dropped = [container["ports"][index] for index in repeats]
    kept = [
        dig(port, "name") for index, port in enumerate(container["ports"] if repeats else ()) if index not in repeats
    ]
    named = (port for port in dropped if isinstance(port.get("name"), str))
    return {port["name"]: port["containerPort"] for port in named if port["name"] not in kept}


def _handlers(container: Manifest) -> list[Manifest]:
    actions = [container.get(probe) for probe in ("livenessProbe", "readinessProbe", "startupProbe")]
    actions += [dig(container, "lifecycle", moment) for moment in ("postStart", "preStop")]
    return maps_in([dig(action, handler) for action in actions for handler in ("httpGet", "tcpSocket")])


def _use_port_numbers(users: Iterable[Manifest], field: str, numbers: dict[str, Any]) -> None:
    for user in users:
        if isinstance(user.get(field), str) and user[field] in numbers:
            user[field] = numbers[user[field]]
