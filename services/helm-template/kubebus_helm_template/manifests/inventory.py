"""Finds the objects that a feature has deployed. The summary records their kinds, and the objects carry the marks."""

from collections.abc import Iterable

from kubebus_engine import ApiError, Cluster, GroupKind, Kind, Manifest, UnknownKind, dig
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
    versions: dict[GroupKind, list[Kind]] = {}
    for kind, version, group in (f"{name}..".split(".", 2) for name in kind_names):
        group = group.rstrip(".")
        versions.setdefault(GroupKind(group, kind), []).append(Kind(f"{group}/{version}".lstrip("/"), kind))
    found = []
    for kinds in versions.values():
        found += await _listed(cluster, owner, feature, kinds, is_local)
    return [each for each in found if owner.has_deployed(each, is_local=is_local)]


async def _listed(
    cluster: Cluster, owner: Owner, feature: Feature, kinds: list[Kind], is_local: bool
) -> list[Manifest]:
    namespace = owner.profile.namespace if is_local else ""
    if (kind := await _served(cluster, kinds)) is None or (namespace and not await cluster.is_namespaced(kind)):
        return []
    try:
        return await cluster.list(kind, namespace, selector=marks.of_feature(feature), metadata_only=True)
    except UnknownKind:
        return []
    except ApiError as error:
        # The record does not say on which cluster a kind was deployed, and the worker has few rights on its own.
        if is_local and error.status == 403:
            return []
        raise


async def _served(cluster: Cluster, kinds: list[Kind]) -> Kind | None:
    """One of the recorded versions or, once an upgrade has removed those, another of the same kind."""
    for kind in reversed(kinds):
        try:
            await cluster.is_namespaced(kind)
        except UnknownKind:
            continue
        return kind
    served = (name.rpartition("/") for name in (await cluster.capabilities()).api_versions)
    others = (Kind(api_version, kind) for api_version, _, kind in served if kind == kinds[0].kind)
    return next((each for each in others if each.group == kinds[0].group), None)


def is_in_release(live: Manifest) -> bool:
    """Whether a chart has taken it over since."""
    managers = (each.get("manager") for each in dig(live, "metadata", "managedFields", default=()))
    return release_of(live) is not None and HELM in managers
