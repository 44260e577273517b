"""What `kubebus render` prints for a summary. A preview looks like an object, although no cluster has its kind."""

import asyncio
from collections.abc import Sequence
from functools import partial

from kubebus_engine import Kind, Manifest, key_of
from kubebus_engine.core.secrets import mask_secret
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import FIELD_OF_FEATURE, Feature
from kubebus_helm_template.wanted.artifacts import shown_url
from kubebus_helm_template.wanted.desired import Desired
from kubebus_helm_template.wanted.wanted import Wanted, needs_network
from kubebus_runtime import Effect


def previews(scope: Scope, summary: Manifest, wanted: Wanted) -> list[Effect]:
    def preview(kind: str, name: Sequence[str], spec: Manifest) -> Effect:
        key, spec = key_of(summary), {"cluster": scope.cluster.reference} | spec
        manifest = Kind("kubebus.dev/v1", kind).manifest(".".join((key.name, *name)), key.namespace) | {"spec": spec}
        return Effect(f"{'/'.join(name)} on {scope.cluster.id}", partial(asyncio.sleep, 0), manifest)

    return [preview("RenderedChart", each.id, _chart(scope, each)) for each in wanted.releases] + [
        preview("RenderedManifests", [FIELD_OF_FEATURE[each].lower()], _manifests(scope, each, wanted))
        for each in filter(scope.spec.references, wanted.objects)
    ]


def _chart(scope: Scope, desired: Desired) -> Manifest:
    spec: Manifest = {"releaseName": desired.id.name, "releaseNamespace": desired.id.namespace}
    if (chart := desired.chart) is None:
        return spec | {"helmChartAction": "Uninstall"}
    source = zip(("repositoryURL", "chartName", "chartVersion"), map(scope.shown, chart.source[:3]), strict=True)
    spec |= {"helmChartAction": "Install", **dict(source), "values": chart.shown_values}
    return spec | ({"patches": chart.shown_patches} if chart.patches else {})


def _manifests(scope: Scope, feature: Feature, wanted: Wanted) -> Manifest:
    spec: Manifest = {"objects": []}
    for desired in wanted.objects[feature]:
        spec.setdefault("localObjects" if desired.is_local else "objects", []).append(mask_secret(desired.shown))
    for entry in filter(needs_network, scope.spec.references(feature)) if wanted.is_partial else ():
        source = shown_url(entry.remote_url.url) if entry.remote_url else f"{entry.kind} {entry.name}"
        spec.setdefault("notDownloaded", []).append(source)
    return spec
