"""What `kubebus render` prints for a summary. A preview looks like an object, although no cluster has its kind."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from kubebus_engine import EngineError, Manifest, is_secret, key_of, mask_secret, merge_patch
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.helm.rendering import render_manifests
from kubebus_helm_template.inputs import artifacts
from kubebus_helm_template.inputs.desired import Desired
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.wanted import Wanted, needs_network, read_wanted
from kubebus_helm_template.models import FIELD_OF_FEATURE, Feature
from kubebus_runtime import CLUSTER_ANNOTATION, Effect


def release_preview(scope: Scope, summary: Manifest, desired: Desired, clusters: ManagedClusters) -> Effect:
    spec: Manifest = {
        "releaseName": desired.id.name,
        "releaseNamespace": desired.id.namespace,
        "helmChartAction": "Install" if desired.chart else "Uninstall",
    }
    if chart := desired.chart:
        spec |= {
            "repositoryURL": scope.shown(chart.source.url),
            "chartName": scope.shown(chart.source.name),
            "chartVersion": scope.shown(chart.source.version),
            "values": chart.shown_values,
        }
        if chart.patches:
            spec["patches"] = chart.shown_patches

    async def workloads() -> list[Manifest]:
        releases = (await _downloaded(scope, "Helm", clusters)).releases
        found = [each for each in releases if each.id == desired.id and each.chart]
        try:
            rendered = await render_manifests(clusters.helm, clusters.charts, found[0]) if found else []
        except EngineError as error:
            raise EngineError(scope.redact(str(error))) from None
        return [_on_cluster(scope, each if is_secret(each) else _redacted(scope, each)) for each in rendered]

    return _effect(scope, summary, "RenderedChart", desired.id, spec, workloads)


def manifests_preview(
    scope: Scope, summary: Manifest, feature: Feature, wanted: Wanted, clusters: ManagedClusters
) -> Effect:
    spec: Manifest = {"objects": []}
    for desired in wanted.objects[feature]:
        spec.setdefault("localObjects" if desired.is_local else "objects", []).append(mask_secret(desired.shown))
    for entry in filter(needs_network, scope.spec.references(feature)):
        source = artifacts.shown_url(entry.remote_url.url) if entry.remote_url else f"{entry.kind} {entry.name}"
        spec.setdefault("notDownloaded", []).append(source)

    async def workloads() -> list[Manifest]:
        objects = (await _downloaded(scope, feature, clusters)).objects[feature]
        return [each.shown if each.is_local else _on_cluster(scope, each.shown) for each in objects]

    return _effect(scope, summary, "RenderedManifests", [FIELD_OF_FEATURE[feature].lower()], spec, workloads)


def _effect(
    scope: Scope,
    summary: Manifest,
    kind: str,
    name: Sequence[str],
    spec: Manifest,
    workloads: Callable[[], Awaitable[list[Manifest]]],
) -> Effect:
    key = key_of(summary)
    metadata = {"name": ".".join((key.name, *name)), "namespace": key.namespace}
    spec = {"cluster": scope.cluster.reference} | spec
    manifest = {"apiVersion": "kubebus.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}

    async def nothing() -> None:
        pass

    return Effect(f"{'/'.join(name)} on {scope.cluster.id}", nothing, manifest, workloads)


async def _downloaded(scope: Scope, feature: Feature, clusters: ManagedClusters) -> Wanted:
    wanted = await read_wanted(scope, [feature], clusters.downloads)
    wanted.require_complete()
    return wanted


def _on_cluster(scope: Scope, manifest: Manifest) -> Manifest:
    name = f"{scope.cluster.id.namespace}/{scope.cluster.id.name}"
    return dict(merge_patch(manifest, {"metadata": {"annotations": {CLUSTER_ANNOTATION: name}}}))


def _redacted(scope: Scope, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(scope, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_redacted(scope, each) for each in value]
    return scope.redact_manifest(value) if isinstance(value, str) else value
