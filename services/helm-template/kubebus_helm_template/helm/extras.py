"""`extraLabels` and `extraAnnotations` on a release's objects. Only metadata is written, so no revision is made."""

from kubebus_engine import Cluster, Manifest, dig, key_of
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.fields.manifests import DriftExclusion
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.models import ProfileSpec

MANAGER = "kubebus-extra-metadata"


def extras_of(spec: ProfileSpec) -> Manifest:
    sections = {"labels": spec.extra_labels, "annotations": spec.extra_annotations}
    return {section: pairs for section, pairs in sections.items() if pairs}


def not_drift(spec: ProfileSpec) -> list[DriftExclusion]:
    """An extra overrides the chart's own key, and that is no reason to upgrade."""
    paths = tuple(
        f"/metadata/{section}/{name.replace('~', '~0').replace('/', '~1')}"
        for section, pairs in extras_of(spec).items()
        for name in pairs
    )
    return [*spec.drift_exclusions, *([DriftExclusion(paths=paths)] if paths else [])]


async def apply_extras(cluster: Cluster, release_id: ReleaseId, release: Release, spec: ProfileSpec) -> None:
    for each in await objects.locate(cluster, await objects.parse(release.manifest), release_id):
        if each.live and objects.release_of(each.live) == release_id:
            key, typed = key_of(each.live), {field: each.live[field] for field in ("apiVersion", "kind")}
            metadata = {"name": key.name, "namespace": key.namespace, "uid": dig(each.live, "metadata", "uid")}
            metadata = {part: text for part, text in metadata.items() if text} | extras_of(spec)
            await cluster.apply(typed | {"metadata": metadata}, validate=False)
