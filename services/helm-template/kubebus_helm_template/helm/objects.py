"""The objects of a release: read from its manifest, found on the cluster, and marked as helm marks them."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from kubebus_engine import (
    Cause,
    Cluster,
    Evidence,
    Key,
    Manifest,
    UnknownKind,
    dig,
    dump_yaml,
    key_of,
    kind_of,
    merge_patch,
)
from kubebus_engine.core.annotations import HELM_HOOK, annotation
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.manifests.yaml_load import load_documents, load_manifest_documents
from kubebus_engine.ssa.deletion import judge_deletion
from kubebus_helm_template.fields.charts import ReleaseId

HELM = "helm"  # its name as a field manager
RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
TEMPLATE_FILE = "postrenderer.helm.sh/postrender-filename"


class Located(NamedTuple):
    """`rendered` is the object as the chart gave it, and `target` as helm sends it to the API server."""

    rendered: Manifest
    target: Manifest
    live: Manifest | None
    is_served: bool = True

    @property
    def key(self) -> Key:
        return key_of(self.target)


async def parse(text: str, warn: Callable[[str], object] | None = None) -> list[Manifest]:
    """With `warn`, the text is a chart's fresh output, and is checked for repeated keys."""

    def read() -> list[Manifest]:
        source, objects = "the chart's manifests", list[Manifest]()
        for _, document in load_manifest_documents(text, source, warn) if warn else load_documents(text, source):
            is_list = str(dig(document, "kind")).endswith("List") and "items" in document
            objects += (document["items"] or ()) if is_list else [document]
        # A template that renders only a comment can leave a document with nothing but helm's own annotation.
        return [each for each in objects if isinstance(each, dict) and each.keys() - {"metadata"}]

    return await asyncio.to_thread(read)


async def serialize(objects: Iterable[Manifest]) -> str:
    return await asyncio.to_thread(lambda: "".join(f"---\n{dump_yaml(each)}" for each in objects))


async def locate(client: Cluster, objects: Iterable[Manifest], release: ReleaseId) -> list[Located]:
    """Reads the live form of each object."""

    async def one(rendered: Manifest) -> Located:
        key, kind = key_of(rendered), kind_of(rendered)
        try:
            namespace = (key.namespace or release.namespace) if await client.is_namespaced(kind) else ""
            live = await client.get(kind, key.name, namespace) if key.name else None
        except UnknownKind:
            return Located(rendered, as_applied(rendered, release, key.namespace), None, is_served=False)
        return Located(rendered, as_applied(rendered, release, namespace), live)

    return await concurrently(one, objects)


async def locate_stored(client: Cluster, manifest: str, release: ReleaseId) -> list[Located]:
    """The objects of a stored revision. One whose version is no longer served is given another that is."""
    located = await locate(client, await parse(manifest), release)
    for index, each in enumerate(located):
        with contextlib.suppress(UnknownKind):
            if not each.is_served:
                version = {"apiVersion": (await client.served_kind(each.key.group_kind)).api_version}
                (located[index],) = await locate(client, [each.rendered | version], release)
    return located


async def reason_to_keep(cluster: Cluster, live: Manifest, evidence: Evidence) -> str | None:
    """The gate's verdict. A profile makes no difference between pruning and deleting, so every keep mark counts."""
    marks = (Evidence.naming(live, cause).objection(live) for cause in (Cause.DROPPED, Cause.OWNER_DELETED))
    kept = next(filter(None, marks), None) or await judge_deletion(cluster, live, evidence)
    return kept and kept.reason


def evidence_of(release: ReleaseId, wanted: Collection[Key] = ()) -> Evidence:
    """For an object that a release has dropped. The records of its revisions count as its own too."""

    def is_ours(live: Manifest) -> bool:
        return release_of(live) == release or key_of(live).name.startswith(f"sh.helm.release.v1.{release.name}.v")

    return Evidence(Cause.DROPPED if wanted else Cause.OWNER_DELETED, is_ours, wanted)


def as_applied(rendered: Manifest, release: ReleaseId, namespace: str) -> Manifest:
    metadata = marks_of(release) | {"namespace": namespace or None}
    marked: Manifest = merge_patch(without_template_name(rendered), {"metadata": metadata})
    return marked


def without_template_name(rendered: Manifest) -> Manifest:
    """helm adds that annotation for the post-renderer, and removes it afterwards."""
    annotations = dig(rendered, "metadata", "annotations", default={})
    has_others = annotations != {TEMPLATE_FILE: dig(annotations, TEMPLATE_FILE)}
    patch = {"metadata": {"annotations": {TEMPLATE_FILE: None} if has_others else None}}
    return merge_patch(rendered, patch) if dig(annotations, TEMPLATE_FILE) else rendered


def marks_of(release: ReleaseId) -> Manifest:
    """The metadata by which helm tells that an object belongs to a release."""
    annotations = {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace}
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}


def release_of(live: Manifest | None) -> ReleaseId | None:
    namespace, name = (annotation(live, each) for each in (RELEASE_NAMESPACE, RELEASE_NAME))
    return ReleaseId(namespace, name) if namespace and name else None


def is_hook(manifest: Manifest) -> bool:
    return dig(manifest, "metadata", "annotations", HELM_HOOK) is not None
