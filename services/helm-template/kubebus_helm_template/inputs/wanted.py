"""All that a profile wants on one cluster, by feature. It is rendered before the first write."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kubebus_engine import InputError
from kubebus_helm_template.fields.manifests import ManifestRef, PolicyRef
from kubebus_helm_template.inputs.desired import Desired, desired_releases
from kubebus_helm_template.inputs.downloads import Downloads
from kubebus_helm_template.inputs.exclusions import check_exclusion
from kubebus_helm_template.inputs.fields import FLUX_KINDS
from kubebus_helm_template.inputs.kustomizations import kustomized_objects
from kubebus_helm_template.inputs.objects import DesiredObject
from kubebus_helm_template.inputs.policies import policy_objects
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import FIELD_OF_FEATURE, Feature
from kubebus_runtime import Halt


@dataclass
class Wanted:
    """A feature whose inputs cannot be read is only in `problems`. Nothing of it is deployed or removed."""

    releases: list[Desired] = field(default_factory=list)
    objects: dict[Feature, list[DesiredObject]] = field(default_factory=dict)
    problems: dict[Feature, Halt] = field(default_factory=dict)

    @property
    def all_objects(self) -> list[DesiredObject]:
        return [each for objects in self.objects.values() for each in objects]

    def inputs_of(self, feature: Feature) -> list[object]:
        """What the feature's hash covers. The form of Helm's is stored, so it must not change."""
        if feature != "Helm":
            return [(each.manifest, each.origin, each.subresources) for each in self.objects[feature]]
        return [
            (each.id, each.options.model_dump(), each.chart and (each.chart.fingerprint, each.chart.origin))
            for each in self.releases
        ]

    def require_complete(self) -> None:
        for problem in self.problems.values():
            raise problem


async def read_wanted(
    scope: Scope, features: Iterable[Feature], downloads: Downloads, *, offline: bool = False
) -> Wanted:
    """`offline` leaves out whatever needs credentials or the network."""
    await scope.resources()
    for index, exclusion in enumerate(scope.spec.drift_exclusions):
        try:
            check_exclusion(exclusion)
        except InputError as error:
            raise scope.invalid(f"spec.driftExclusions[{index}]", str(error)) from None
    wanted = Wanted()
    for feature in features:
        try:
            if feature == "Helm":
                wanted.releases = await desired_releases(scope, None if offline else downloads)
            else:
                wanted.objects[feature] = await _objects(scope, feature, downloads, offline)
        except Halt as problem:
            wanted.problems[feature] = problem
    return wanted


def needs_network(entry: ManifestRef) -> bool:
    return bool(entry.remote_url) or entry.kind in FLUX_KINDS


async def _objects(scope: Scope, feature: Feature, downloads: Downloads, offline: bool) -> list[DesiredObject]:
    objects = []
    for index, entry in enumerate(scope.spec.references(feature)):
        path = f"spec.{FIELD_OF_FEATURE[feature]}[{index}]"
        if offline and needs_network(entry):
            continue
        if isinstance(entry, PolicyRef):
            objects += await policy_objects(scope, entry, path, downloads)
        else:
            objects += await kustomized_objects(scope, entry, path, downloads)
    return objects
