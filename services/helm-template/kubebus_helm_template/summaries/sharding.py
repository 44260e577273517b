"""Running beside Sveltos, as one of its shards.

Sveltos deploys nothing to a cluster that is annotated with another shard's key, but it still matches the profiles and
writes the summaries. So a shard handles only summaries. It writes only their status and finalizers, because Sveltos
replaces their annotations.
"""

from kubebus_engine import Manifest, dig
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import read_cluster
from kubebus_runtime import Condition, Halt, Reader, State

SHARD_KEY = "sharding.projectsveltos.io/key"
_SETTING = "KUBEBUS_HELM_TEMPLATE_SHARD_KEY"


async def handles_profile(shard_key: str, _: Manifest, reader: Reader) -> bool:
    """Offline there is no Sveltos to write the summaries."""
    if shard_key and not reader.offline:
        raise _out_of_scope(f"{_SETTING} is set, which leaves profiles to Sveltos")
    return True


async def handles_summary(shard_key: str, summary: Manifest, reader: Reader) -> bool:
    """Once the cluster is gone, Sveltos releases the summary."""
    if not shard_key:
        return True
    cluster = await read_cluster(reader, naming.cluster_of(summary))
    if dig(cluster, "metadata", "annotations", SHARD_KEY) != shard_key:
        raise _out_of_scope(f"{_SETTING} is {shard_key}, and its cluster lacks the annotation {SHARD_KEY}={shard_key}")
    return True


def _out_of_scope(why: str) -> Halt:
    return Halt(Condition(State.PAUSED, "OutOfScope", why))
