"""All that a profile wants on one cluster, by feature. It is rendered before the first write."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from kubebus_engine import Manifest, key_of, with_metadata
from kubebus_engine.manifests.volatile import find_volatile
from kubebus_helm_template.fields.manifests import ManifestRef, PolicyRef
from kubebus_helm_template.inputs.exclusions import check_exclusion
from kubebus_helm_template.inputs.fields import FLUX_KINDS
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.values import masked
from kubebus_helm_template.models import FIELD_OF_FEATURE, Feature
from kubebus_helm_template.wanted.artifacts import shown_url
from kubebus_helm_template.wanted.desired import Desired, desired_releases
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_helm_template.wanted.kustomizations import kustomized_objects
from kubebus_helm_template.wanted.objects import DesiredObject, Origin
from kubebus_helm_template.wanted.policies import policy_objects
from kubebus_runtime import Halt

T = TypeVar("T")

_MOST_OBJECTS = 10_000


@dataclass
class Wanted:
    """A feature whose inputs cannot be read is only in `problems`. Nothing of it is deployed or removed."""

    releases: list[Desired] = field(default_factory=list)
    objects: dict[Feature, list[DesiredObject]] = field(default_factory=dict)
    problems: dict[Feature, Halt] = field(default_factory=dict)
    sources: dict[Origin, str] = field(default_factory=dict)  # each with any reason to doubt that it is whole
    absent: set[str] = field(default_factory=set)  # the optional sources that do not exist
    is_partial: bool = False  # some sources were not downloaded

    @property
    def all_objects(self) -> list[DesiredObject]:
        return [each for objects in self.objects.values() for each in objects]

    def inputs_of(self, feature: Feature) -> list[object]:
        """What the feature's hash covers. The form of Helm's is stored, so it must not change."""
        if feature != "Helm":
            return [
                (each.volatile.hide(each.manifest), each.origin, each.subresources) for each in self.objects[feature]
            ]
        return [
            (each.id, each.options.model_dump(), each.chart and (each.chart.fingerprint, each.chart.origin))
            for each in (each.with_values_of(None) for each in self.releases)
        ]

    def gap(self, origin: Origin, known_absent: Collection[str]) -> str:
        """Why an object that came from `origin` may still be wanted, although no source has it now.

        An optional source whose name has a typo looks like one that is absent. So if one is absent that was not
        `known_absent` at the last whole deployment, it may stand for any source that the profile no longer names.
        """
        if unread := self.problems.keys() - {"Helm"}:
            return f"{FIELD_OF_FEATURE[min(unread)]} cannot be read"
        if origin in self.sources:
            return self.sources[origin]
        return next((f"{each} does not exist" for each in sorted(self.absent) if each not in known_absent), "")

    def require_complete(self) -> None:
        for problem in self.problems.values():
            raise problem


async def read_wanted(scope: Scope, features: Iterable[Feature], downloads: Downloads) -> Wanted:
    """Where nothing may be downloaded, it leaves out whatever needs credentials or the network."""
    await scope.resources()
    for index, exclusion in enumerate(scope.spec.drift_exclusions):
        with scope.checking(f"spec.driftExclusions[{index}]"):
            check_exclusion(exclusion)
    wanted = Wanted()
    for feature in features:
        try:
            if feature == "Helm":
                wanted.releases = await _releases(scope, downloads if scope.reader.may_download else None)
            else:
                read = partial(_objects, feature=feature, downloads=downloads, wanted=wanted)
                wanted.objects[feature] = _compared(await _renderings(scope, read))
        except Halt as problem:
            wanted.problems[feature] = problem
    return wanted


def needs_network(entry: ManifestRef) -> bool:
    return bool(entry.remote_url) or entry.kind in FLUX_KINDS


async def _renderings(scope: Scope, read: Callable[[Scope], Awaitable[list[T]]]) -> list[list[T]]:
    """Three or more if a template may generate values. What differs between them never replaces a live value."""
    scope.repeats = 0
    first = await read(scope)
    variants = [1, 2, *[0] * (scope.repeats - 2)] if scope.repeats else []
    return [first, *[await read(replace(scope, variant=each)) for each in variants]]


async def _releases(scope: Scope, downloads: Downloads | None) -> list[Desired]:
    first, *others = await _renderings(scope, partial(desired_releases, downloads=downloads))
    for index, (desired, *again) in enumerate(zip(first, *others, strict=True)) if others else ():
        if len({repr([each.id, each.options, each.chart and each.chart.source[:3]]) for each in (desired, *again)}) > 1:
            problem = "only values and patches may use random and clock functions"
            raise scope.invalid(f"spec.helmCharts[{index}]", problem, "TemplateError")
        first[index] = desired.compared_with(again)
    return first


def _compared(renderings: list[list[DesiredObject]]) -> list[DesiredObject]:
    if len(renderings) == 1:
        return renderings[0]
    manifests, volatile = find_volatile([[each.manifest for each in objects] for objects in renderings])

    def steadied(desired: DesiredObject, manifest: Manifest) -> DesiredObject:
        shown = hidden = volatile.hide(manifest)
        if desired.shown != desired.manifest:
            shown = with_metadata(masked(desired.shown, hidden), name=key_of(manifest).name)
        return replace(desired, manifest=manifest, shown=shown, volatile=volatile)

    return list(map(steadied, renderings[0], manifests))


async def _objects(scope: Scope, feature: Feature, downloads: Downloads, wanted: Wanted) -> list[DesiredObject]:
    objects: list[DesiredObject] = []
    for index, entry in enumerate(scope.spec.references(feature)):
        path = f"spec.{FIELD_OF_FEATURE[feature]}[{index}]"
        if needs_network(entry) and not scope.reader.may_download:
            wanted.is_partial = True
            continue
        if isinstance(entry, PolicyRef):
            found = await policy_objects(scope, entry, path, downloads)
        else:
            found = await kustomized_objects(scope, entry, path, downloads)
        objects += found
        if len(objects) > _MOST_OBJECTS:
            raise scope.invalid(path, f"makes more than {_MOST_OBJECTS:,} objects; split the profile", "TooLarge")
        if found:
            wanted.sources.setdefault(found[0].origin, "")
        else:
            await _note_empty(scope, entry, path, wanted)
    return objects


async def _note_empty(scope: Scope, entry: ManifestRef, path: str, wanted: Wanted) -> None:
    if entry.remote_url:
        origin = source = Origin("", "", shown_url(entry.remote_url.url))
    else:
        namespace = scope.profile.namespace or await scope.place(entry.namespace, path) or scope.cluster.id.namespace
        origin = source = Origin(entry.kind, namespace, await scope.place(entry.name, path))
        if not isinstance(entry, PolicyRef):  # a kustomization's marks are not rendered
            origin = Origin(entry.kind, scope.profile.namespace or entry.namespace, entry.name)
    wanted.sources[origin] = f"{source} has no keys" if str(source) in scope.empty_sources else ""
    if str(source) in scope.absent_references:
        wanted.absent.add(str(source))
        # A server gives a 404 for many reasons. An object that the API server lacks has been deleted.
        wanted.sources[origin] = f"{source} answers 404" if entry.remote_url else ""
