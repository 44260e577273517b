"""`dependsOn`: cycles among profiles, and waiting for prerequisites on one cluster."""

from kubebus_engine import Key, dig
from kubebus_helm_template.clusters.naming import summary_name
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import ClusterSummary, kind_of_profile
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Condition, Halt, Reader, Stalled, Waiting


async def find_cycle(reader: Reader, profile: Key) -> str | None:
    """Describes a chain of `dependsOn` that leads from this profile back to it."""
    chains, seen = [[profile.name]], set()
    for chain in chains:
        found = await reader.get(kind_of_profile(profile), chain[-1], profile.namespace)
        for name in dig(found, "spec", "dependsOn", default=()):
            if name == profile.name:
                return f"dependsOn forms a cycle: {' -> '.join([*chain, name])}"
            if name not in seen:
                seen.add(name)
                chains.append([*chain, name])
    return None


async def require_prerequisites(scope: Scope, status: SummaryStatus) -> None:
    """Raises Halt until all are deployed on the cluster. Sets `status.dependencies` either way."""
    reader, profile, names = scope.reader, scope.profile, status.spec.depends_on
    # Summaries that were all provisioned before an edit closed the cycle do not wait for each other.
    if names and not status.provisioned and (cycle := await find_cycle(reader, profile)):
        raise Stalled("DependencyCycle", cycle)
    for name in names:
        prerequisite = profile._replace(name=name)
        summary = await reader.get(ClusterSummary.KIND, summary_name(prerequisite, scope.cluster.id))
        if summary and SummaryStatus(summary).provisioned:
            continue
        status.fields["dependencies"] = f"{profile.kind} {name} is a dependency and it is not fully deployed yet"
        if await reader.get(kind_of_profile(profile), name, profile.namespace) is None:
            raise Waiting("DependencyMissing", f"dependsOn names {prerequisite}, which does not exist")
        for feature in status.features:
            if not status.is_provisioned(feature):
                status.set_state("Provisioning", feature)
        raise Halt(Condition.progressing("DependencyNotReady", status.fields["dependencies"]))
    status.fields["dependencies"] = "All dependencies deployed" if names else "no dependencies"
