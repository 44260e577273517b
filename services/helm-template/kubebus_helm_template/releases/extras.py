"""`extraLabels` and `extraAnnotations` on a release's objects. Only metadata is written, so no revision is made."""

from kubebus_engine import ApplyOptions, Cluster, Manifest, kind_of, with_metadata
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.fields.manifests import DriftExclusion
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.releases import HAS_EXTRAS, Release
from kubebus_helm_template.models import ProfileSpec
from kubebus_runtime import On, Patch, Put, Steps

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


async def apply_extras(cluster: Cluster, release_id: ReleaseId, release: Release, spec: ProfileSpec) -> Steps:
    """With none, it takes off those that were set before. A label on the release says that there are any."""
    for each in await objects.locate_stored(cluster, release.manifest, release_id):
        if each.live and objects.release_of(each.live) == release_id:
            extras = kind_of(each.live).manifest(each.key.name, each.key.namespace, **extras_of(spec))
            any_version = with_metadata(each.live, resourceVersion=None)  # its controller has just begun on its status
            yield On(cluster, Put(extras, any_version, ApplyOptions(validate=False)), manager=MANAGER)
    if (label := "true" if extras_of(spec) else None) != release.label(HAS_EXTRAS):
        yield On(cluster, Patch(release.secret, {"metadata": {"labels": {HAS_EXTRAS: label}}}))
