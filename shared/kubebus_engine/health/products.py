"""Health of the kinds that Argo, OpenShift, OLM and Cluster API define."""

from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.health.status import (
    Health,
    HealthStatus,
    conditions_of,
    degraded,
    explain,
    find,
    healthy,
    progressing,
    suspended,
    unknown,
)


def workflow(manifest: Manifest) -> Health:
    phase = dig(manifest, "status", "phase") or "Pending"
    verdicts = {"Pending": progressing, "Running": progressing, "Succeeded": healthy}
    verdict = degraded if phase in ("Failed", "Error") else verdicts.get(phase, unknown)
    return verdict(dig(manifest, "status", "message"))


def application(manifest: Manifest) -> Health:
    """An override for Applications, which otherwise have no health: it copies what Argo CD reports."""
    reported = dig(manifest, "status", "health", default={})
    return Health(HealthStatus(reported.get("status") or "Progressing"), reported.get("message") or "")


def application_set(manifest: Manifest) -> Health:
    for type_, state, verdict in (
        ("ErrorOccurred", "True", degraded),
        ("ResourcesUpToDate", "False", degraded),
        ("RolloutProgressing", "True", progressing),
        ("ResourcesUpToDate", "True", healthy),
    ):
        if condition := find(conditions_of(manifest), type_, state):
            return verdict(explain(condition))
    return progressing("its Applications have not been generated yet")


def route(manifest: Manifest) -> Health:
    routers = [maps_in(entry.get("conditions")) for entry in maps_in(dig(manifest, "status", "ingress"))]
    if routers and all(find(conditions, "Admitted", "True") for conditions in routers):
        return healthy()
    for conditions in routers:
        if refusal := find(conditions, "Admitted", "False"):
            return degraded(explain(refusal))
    return progressing("it has not been admitted yet")


def subscription(manifest: Manifest) -> Health:
    conditions, state = conditions_of(manifest), dig(manifest, "status", "state", default="")
    if not conditions:
        return progressing("it has no conditions yet")
    for type_ in ("CatalogSourcesUnhealthy", "InstallPlanFailed", "ResolutionFailed"):
        if fault := find(conditions, type_, "True"):
            return degraded(explain(fault))
    if (missing := find(conditions, "InstallPlanMissing")) and missing.get("reason") != "ReferencedInstallPlanNotFound":
        return degraded(explain(missing))
    if state == "UpgradeFailed":
        return degraded("the upgrade failed")
    if state in ("", "UpgradeAvailable"):
        return progressing(state and "an upgrade is available")
    pending = find(conditions, "InstallPlanPending", "True")
    manual = dig(manifest, "spec", "installPlanApproval") == "Manual"
    if manual and dig(pending, "reason") == "RequiresApproval" and dig(manifest, "status", "installedCSV"):
        return healthy("an upgrade awaits approval")
    return progressing("its install plan is pending") if pending or state == "UpgradePending" else healthy()


def cluster_service_version(manifest: Manifest) -> Health:
    verdict = {"Succeeded": healthy, "Failed": degraded}.get(dig(manifest, "status", "phase"), progressing)
    return verdict(dig(manifest, "status", "message"))


def cluster(manifest: Manifest) -> Health:
    if dig(manifest, "spec", "paused"):
        return suspended("the cluster is paused")
    if (unready := find(conditions_of(manifest), "Ready", "False")) and unready.get("severity") != "Info":
        return degraded(explain(unready))
    phase = dig(manifest, "status", "phase")
    verdict = {"Provisioned": healthy, "Failed": degraded}.get(phase, progressing)
    return verdict(dig(manifest, "status", "failureMessage") or phase)
