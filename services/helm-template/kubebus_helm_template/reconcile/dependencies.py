"""`dependsOn`: cycles among profiles, and waiting for prerequisites on one cluster."""

from kubebus_engine import Key, dig
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.clusters.naming import summary_name
from kubebus_helm_template.models import ClusterProfile, ClusterSummary, Profile
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import Kind, Reader, Stalled, Waiting


def kind_of_profile(profile: Key) -> Kind:
    return Profile.KIND if profile.namespace else ClusterProfile.KIND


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


async def await_prerequisites(reader: Reader, profile: Key, cluster: ClusterId, status: SummaryStatus) -> bool:
    """Returns whether all are deployed, and says so in the status."""
    # Summaries that were all provisioned before an edit closed the cycle would never wait for each other.
    if status.spec.depends_on and not status.provisioned and (cycle := await find_cycle(reader, profile)):
        raise Stalled("DependencyCycle", cycle)
    for name in status.spec.depends_on:
        prerequisite = profile._replace(name=name)
        summary = await reader.get(ClusterSummary.KIND, summary_name(prerequisite, cluster))
        if summary is None or not SummaryStatus(summary).provisioned:
            status.fields["dependencies"] = f"{profile.kind} {name} is a dependency and it is not fully deployed yet"
            if await reader.get(kind_of_profile(profile), name, profile.namespace) is None:
                raise Waiting("DependencyMissing", f"dependsOn names {prerequisite}, which does not exist")
            return False
    status.fields["dependencies"] = "All dependencies deployed" if status.spec.depends_on else "no dependencies"
    return True
