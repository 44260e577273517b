"""What users are told about a release. Values are named and never shown: any of them may come from a Secret."""

from kubebus_engine import Manifest
from kubebus_engine.core.wording import listed
from kubebus_helm_template.helm.releases import Release, dropped_values, is_edited_by_hand, same_version
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.wanted.desired import Chart, Desired
from kubebus_runtime import Emit, Steps


async def upgraded(scope: Scope, desired: Desired, before: Release | None, recorded: Manifest) -> Steps:
    if desired.chart is None or before is None or before.needs_install:
        return
    old, new = deployed_version(scope, desired.chart, before), scope.shown(desired.chart.source.version)
    if before.status != "deployed":
        old = recorded.get("chartVersion", old)  # a failed revision already has the new version
    message = f"release {desired.id}: upgraded from version {old} to {new}"
    if is_edited_by_hand(desired, before, recorded):
        message += ", which undoes an upgrade or a rollback by hand"
    if dropped := dropped_values(desired, before):
        message += scope.redact(f"; these values are dropped: {listed(dropped)}")
    yield Emit("Upgraded", message)


def values_at_risk(scope: Scope, desired: Desired, release: Release | None) -> str:
    """Empty unless the release has values that the profile lacks."""
    if not (dropped := dropped_values(desired, release)):
        return ""
    return scope.redact(f"the next upgrade drops these values, unless the profile sets them: {listed(dropped)}")


def edited_by_hand(scope: Scope, chart: Chart, release: Release) -> dict[str, str | None]:
    """The fields of its entry in the summary."""
    wanted = scope.shown(chart.source.version)
    return {
        "chartVersion": deployed_version(scope, chart, release),
        "failureMessage": f"it was upgraded or rolled back by hand; the profile's version {wanted} and its values "
        "return with the next change to the chart's entry",
    }


def deployed_version(scope: Scope, chart: Chart, release: Release) -> str:
    """Masked if the profile's version is, because that Secret held this one too."""
    wanted = chart.source.version
    is_secret = scope.shown(wanted) != wanted
    return scope.shown(wanted) if is_secret or same_version(release.version, wanted) else release.version.lstrip("v")
