"""What kubebus needs in a cluster before its Pods start, and the finalizers to remove when it is uninstalled."""

import secrets
from collections.abc import AsyncIterator, Iterable
from importlib.resources import files

from kubebus_engine import Client, Conflict, Key, Kind, Manifest, NotFound, UnknownKind, finalizers_of, key_of, kind_of
from kubebus_engine.core.fields import managed_by
from kubebus_engine.manifests.files import parse_documents
from kubebus_runtime import Worker


def own_namespace(name: str) -> Manifest:
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    return Kind("v1", "Namespace").manifest(name, labels=labels)


def nats_credentials(namespace: str) -> Manifest:
    passwords = {key: secrets.token_hex(24) for key in ("password", "route-password")}
    return Kind("v1", "Secret").manifest("kubebus-nats", namespace) | {"stringData": passwords}


def packaged_examples() -> dict[str, str]:
    """The text of each, by name."""
    found = sorted((files("kubebus") / "examples").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in found
        if file.name.endswith(".yaml")
    }


def example_objects() -> list[Manifest]:
    return [each.manifest for name, text in packaged_examples().items() for each in parse_documents(text, name)]


async def create_once(client: Client, manifest: Manifest) -> bool:
    """Returns whether it was new. What is there already is never changed."""
    try:
        await client.create(manifest)
    except Conflict:
        return False
    return True


async def release_roots(
    client: Client, workers: Iterable[Worker], namespace: str, selector: str, *, dry_run: bool
) -> AsyncIterator[Key]:
    """Takes these workers' finalizers off their roots, in one namespace or in all, and yields each that had one."""
    for worker in workers:
        for root in worker.roots:
            if namespace and not root.model.NAMESPACED:
                continue
            try:
                found = await client.list(root.model.KIND, namespace, selector=selector, metadata_only=True)
            except UnknownKind:
                continue
            finalizer = worker.finalizer_of(root)
            for manifest in found:
                # A name that an upstream operator uses too is ours only where this worker has been at work.
                is_ours = finalizer.startswith("kubebus.dev/") or managed_by(manifest, [f"kubebus-{worker.name}"])
                if is_ours and await _remove_finalizer(client, manifest, finalizer, dry_run):
                    yield key_of(manifest)


async def _remove_finalizer(client: Client, manifest: Manifest, finalizer: str, dry_run: bool) -> bool:
    key = key_of(manifest)
    live: Manifest | None = manifest
    while live and finalizer in (finalizers := finalizers_of(live)):
        others = [each for each in finalizers if each != finalizer]
        metadata = {"finalizers": others, "resourceVersion": live["metadata"]["resourceVersion"]}
        try:
            await client.patch(live, {"metadata": metadata}, dry_run=dry_run)
        except (Conflict, NotFound):
            live = await client.get(kind_of(manifest), key.name, key.namespace, metadata_only=True)
        else:
            return True
    return False
