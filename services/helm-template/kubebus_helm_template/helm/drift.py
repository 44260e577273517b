"""Finds objects of a release that were edited or deleted on the managed cluster."""

from collections.abc import Iterator, Sequence

from kubebus_engine import Client, Key, Manifest, UnknownKind, dig, key_of, kind_of, load_documents
from kubebus_helm_template.inputs.exclusions import excluded_paths, without
from kubebus_helm_template.models import DriftExclusion

_IGNORE = "projectsveltos.io/driftDetectionIgnore"
_BOOKKEEPING = ("/status", "/metadata/managedFields", "/metadata/resourceVersion", "/metadata/generation")


async def find_drift(
    client: Client, manifests: str, namespace: str, exclusions: Sequence[DriftExclusion]
) -> Key | None:
    """The first object that applying its manifest again would change."""
    for manifest in _objects(manifests):
        if not _is_exempt(manifest) and await _has_drifted(client, manifest, namespace, exclusions):
            return key_of(manifest)
    return None


async def _has_drifted(
    client: Client, manifest: Manifest, namespace: str, exclusions: Sequence[DriftExclusion]
) -> bool:
    key, ignored = key_of(manifest), [*excluded_paths(manifest, namespace, exclusions), *_BOOKKEEPING]
    try:
        namespace = (key.namespace or namespace) if await client.is_namespaced(kind_of(manifest)) else ""
        live = await client.get(kind_of(manifest), key.name, namespace)
    except UnknownKind:
        return True
    if live is None or _is_exempt(live):
        return live is None
    # Only the API server knows its defaults, and that 1000m is 1.
    placed = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
    reapplied = await client.apply(placed, dry_run=True, validate=False)
    # If it changed between the two requests, they cannot be compared. The next check will tell.
    comparable = reapplied["metadata"].get("resourceVersion") == live["metadata"]["resourceVersion"]
    return comparable and without(reapplied, ignored) != without(live, ignored)


def _objects(manifests: str) -> Iterator[Manifest]:
    for _, document in load_documents(manifests, "the release's manifest"):
        is_list = str(dig(document, "kind")).endswith("List") and "items" in document
        yield from (
            each for each in (document["items"] or () if is_list else [document]) if dig(each, "metadata", "name")
        )


def _is_exempt(manifest: Manifest) -> bool:
    return _IGNORE in dig(manifest, "metadata", "annotations", default={})
