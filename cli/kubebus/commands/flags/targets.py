"""Objects named on the command line, as kubectl names them."""

from typing import Annotated

import typer

from kubebus.errors import CommandError
from kubebus_engine import Client, Key
from kubebus_engine.client.discovery import ApiResource

Target = Annotated[str, typer.Argument(metavar="KIND/NAME", help="KIND may be plural or short, and may end in .GROUP.")]


async def resolve_key(client: Client, target: str, namespace: str | None) -> Key:
    """The object need not exist. The namespace defaults to that of the kubeconfig's context."""
    kind, _, name = target.partition("/")
    if not kind or not name or "/" in name:
        raise CommandError(f"{target!r} is not KIND/NAME; write it as in secret/registry, with -n for its namespace")
    resource = await resolve_kind(client, kind)
    return resource.kind.key(name, (namespace or client.namespace) if resource.namespaced else "")


async def resolve_kind(client: Client, text: str) -> ApiResource:
    """From a kind, a plural or a short name in any case, with an optional .GROUP or .VERSION.GROUP."""
    word, _, qualifier = text.lower().partition(".")
    resources, failures = await client.discovery.all()
    if qualifier:
        resources = [each for each in resources if _is_in(each, qualifier)]
    found = [each for each in resources if word in (each.kind.kind.lower(), each.plural)]
    found = found or [each for each in resources if word in each.short_names]
    # Kubernetes's own kinds come first, as they do for kubectl.
    found = [each for each in found if "." not in each.kind.group] or found
    if not found:
        silent = f"; {', '.join(failures)} did not answer" if failures else ""
        raise CommandError(f"the cluster serves no kind {text!r}; `kubectl api-resources` lists them{silent}")
    if len(found) > 1:
        choices = " or ".join(sorted(str(each.kind.group_kind) for each in found))
        raise CommandError(f"{text!r} could be several kinds; write {choices}")
    return found[0]


def _is_in(resource: ApiResource, qualifier: str) -> bool:
    group, _, version = resource.kind.api_version.rpartition("/")
    return qualifier in (group, f"{version}.{group}") or group.startswith(f"{qualifier}.")
