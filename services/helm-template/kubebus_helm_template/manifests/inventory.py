"""Finds the objects that a feature has deployed. The summary records their kinds, and the objects carry the marks."""

from collections.abc import Iterable

from kubebus_engine import ApiError, Cluster, Kind, Manifest, UnknownKind
from kubebus_engine.core.fields import managed_by
from kubebus_helm_template.helm.objects import HELM, release_of
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.marks import Owner
from kubebus_helm_template.models import Feature


def kind_name(manifest: Manifest) -> str:
    """As `deployedGVKs` has it: `Deployment.v1.apps`, or `Secret.v1.`."""
    group, _, version = manifest["apiVersion"].rpartition("/")
    return f"{manifest['kind']}.{version}.{group}"


async def deployed_objects(
    cluster: Cluster, owner: Owner, feature: Feature, kind_names: Iterable[str], *, is_local: bool
) -> list[Manifest]:
    """Only their metadata."""
    recorded = (f"{name}..".split(".", 2) for name in kind_names)
    kinds = [Kind(f"{group.rstrip('.')}/{version}".lstrip("/"), kind) for kind, version, group in recorded]
    namespace = owner.profile.namespace if is_local else ""

    async def of_kind(kind: Kind) -> list[Manifest]:
        if namespace and not await cluster.is_namespaced(kind):
            return []
        return await cluster.list(kind, namespace, selector=marks.of_feature(feature), metadata_only=True)

    found = []
    for kind in {each.group_kind: each for each in kinds}.values():
        try:
            try:
                found += await of_kind(kind)
            except UnknownKind:  # an upgrade of the cluster or of a CRD has removed that version
                found += await of_kind(await cluster.served_kind(kind.group_kind))
        except UnknownKind:
            continue
        except ApiError as error:
            # The record does not say on which cluster a kind was deployed, and the worker has few rights on its own.
            if not (is_local and error.status == 403):
                raise
    return [each for each in found if owner.has_deployed(each, is_local=is_local)]


def is_in_release(live: Manifest) -> bool:
    """Whether a chart has taken it over since."""
    return release_of(live) is not None and bool(managed_by(live, [HELM]))
