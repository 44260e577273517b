"""What a role, a binding or a Pod may do after a change, and could not before."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from kubebus_engine import Manifest, dig, kind_of
from kubebus_engine.core.objects import maps_in
from kubebus_engine.core.pods import containers_of
from kubebus_engine.core.wording import listed

_RBAC = "rbac.authorization.k8s.io"
_HARMLESS_CAPABILITIES = ("NET_BIND_SERVICE",)  # the one that the restricted Pod Security Standard allows
_MOST_NAMED = 3
_MOST_RIGHTS = 100_000  # a rule's lists multiply, and its author may be anyone


def new_rights(before: Manifest | None, after: Manifest) -> str:
    """Empty if there are none."""
    group, kind = kind_of(after).group_kind
    if group != _RBAC:
        return ""
    if kind.endswith("Binding"):
        role = dig(after, "roleRef", "name")
        is_same_role = all(dig(before, "roleRef", name) == dig(after, "roleRef", name) for name in ("kind", "name"))
        had = _subjects(before) if is_same_role else []
        return _listed(f"it gives the role {role} to", [each for each in _subjects(after) if each not in had])
    if after.get("aggregationRule") and after["aggregationRule"] != dig(before, "aggregationRule"):
        return "it gathers the rights of other roles"
    labels = dig(after, "metadata", "labels", default={})
    joined = [name for name in labels if "aggregate-to-" in name and not dig(before, "metadata", "labels", name)]
    old, new = maps_in(dig(before, "rules")), maps_in(after.get("rules"))
    rights = list(islice((each for rule in new if rule not in old for each in _rights(rule)), _MOST_RIGHTS))
    gained = [_described(*each) for each in rights if not any(_allows(rule, *each) for rule in old)]
    if len(rights) == _MOST_RIGHTS and not gained:
        return "its rules are too many to compare"
    return _listed("it may now", gained) or _listed("its rights go to other roles, through the label", joined)


def new_pod_powers(before: Any, after: Any) -> str:
    had = set(_powers(before))
    return _listed("its Pods get", [each for each in _powers(after) if each not in had])


def _powers(template: Any) -> Iterator[str]:
    yield from (name for name in ("hostPID", "hostIPC", "hostNetwork") if dig(template, "spec", name) is True)
    for volume in maps_in(dig(template, "spec", "volumes")):
        if path := dig(volume, "hostPath", "path"):
            yield f"the host's {path}"
    for container in containers_of(template):
        if dig(container, "securityContext", "privileged") is True:
            yield f"the privileged container {container.get('name')}"
        added = _texts(dig(container, "securityContext", "capabilities"), "add")
        yield from (f"the capability {each}" for each in added if each not in _HARMLESS_CAPABILITIES)


def _subjects(binding: Manifest | None) -> list[str]:
    found = []
    for each in maps_in(dig(binding, "subjects")):
        namespace = each.get("namespace") or dig(binding, "metadata", "namespace")
        place = f"{namespace}/" if namespace and each.get("kind") == "ServiceAccount" else ""
        found.append(f"{each.get('kind')} {place}{each.get('name')}")
    return found


def _rights(rule: Manifest) -> Iterator[tuple[str, str | None, str, str]]:
    """Verb, group, resource and name. A URL has no group, and an empty name is any."""
    verbs, names = _texts(rule, "verbs"), _texts(rule, "resourceNames") or [""]
    yield from product(verbs, _texts(rule, "apiGroups"), _texts(rule, "resources"), names)
    yield from product(verbs, [None], _texts(rule, "nonResourceURLs"), [""])


def _allows(rule: Manifest, verb: str, group: str | None, resource: str, name: str) -> bool:
    def has(field: str, *values: str) -> bool:
        return any(each in ("*", *values) for each in _texts(rule, field))

    if group is None:
        prefixes = tuple(each[:-1] for each in _texts(rule, "nonResourceURLs") if each.endswith("*"))
        return has("verbs", verb) and (has("nonResourceURLs", resource) or resource.startswith(prefixes))
    names = _texts(rule, "resourceNames")
    is_covered = has("apiGroups", group) and has("resources", resource, f"*/{resource.partition('/')[2]}")
    return has("verbs", verb) and is_covered and (not names or name in names)


def _described(verb: str, group: str | None, resource: str, name: str) -> str:
    return f"{verb} {resource}{f'.{group}' if group else ''} {name}".strip()


def _texts(holder: Any, field: str) -> list[str]:
    value = dig(holder, field)
    return ["" if each is None else str(each) for each in value] if isinstance(value, list) else []


def _listed(lead: str, items: list[str]) -> str:
    return f"{lead} {listed(list(dict.fromkeys(items)), _MOST_NAMED)}" if items else ""
