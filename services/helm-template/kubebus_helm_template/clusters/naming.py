"""The names, labels and hashes that tie a ClusterSummary to its profile and its cluster."""

import base64
import hashlib
import json
from typing import Any

from kubebus_engine import Key, Manifest, Selector, dig, key_of
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.models import ClusterProfile, Profile, ProfileSpec

SUMMARY_FINALIZER = "clustersummaryfinalizer.projectsveltos.io"
PROFILE_PAUSED = "profile.projectsveltos.io/paused"
UNMATCHED = "kubebus.dev/unmatched"  # on a DryRun summary whose cluster has stopped matching
CONFIRMED_UID = "kubebus.dev/confirmed-uid"  # see summaries/restores.py
PREREQUISITE = "kubebus.dev/prerequisite"  # on a summary that exists only because another profile depends on it
ABSENT_SOURCES = "kubebus.dev/absent-sources"  # see Wanted.gap
ROLLOUT_TOKEN = "kubebus.dev/rollout-token"  # see records/tokens.py
ROLLOUT_WAVE = "kubebus.dev/rollout-wave"  # on a cluster; see profiles/waves.py
IGNORE_DRIFT = "projectsveltos.io/driftDetectionIgnore"  # on an object that is deployed
NEEDS = "needs.kubebus.dev/"  # a summary has one such label for each of its prerequisites
_PROFILE_LABELS = {
    "ClusterProfile": "projectsveltos.io/cluster-profile-name",
    "Profile": "projectsveltos.io/profile-name",
}
_CLUSTER_NAME, _CLUSTER_TYPE = "projectsveltos.io/cluster-name", "projectsveltos.io/cluster-type"


def digest(value: Any) -> bytes:
    """18 bytes, so that digests can be joined as base64 text."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).digest()[:18]


def status_hash(value: Any) -> str:
    return base64.b64encode(digest(value)).decode()


def spec_hash(spec: ProfileSpec) -> str:
    return status_hash(spec.model_dump(exclude_defaults=True))


def is_hash_of_another_spec(stored: str, spec: ProfileSpec) -> bool:
    """A feature's hash is two of our digests, the spec's first. Sveltos's has another length, and tells nothing."""
    ours = spec_hash(spec)
    return len(stored) == 2 * len(ours) and not stored.startswith(ours)


def release_mark(profile: Key, cluster: ClusterId) -> str:
    """A label's value that says which profile manages a release."""
    return digest([profile, cluster]).hex()


def summary_name(profile: Key, cluster: ClusterId) -> str:
    return _joined(profile, cluster, "-")


def report_name(profile: Key, cluster: ClusterId) -> str:
    return _joined(profile, cluster, "--")


def configuration_name(cluster: ClusterId) -> str:
    return _fit(f"{cluster.type.lower()}--{cluster.name}", 253)


def profile_labels(profile: Key) -> dict[str, str]:
    return {_PROFILE_LABELS[profile.kind]: _fit(profile.name, 63)}


def cluster_labels(cluster: ClusterId) -> dict[str, str]:
    return {_CLUSTER_NAME: _fit(cluster.name, 63), _CLUSTER_TYPE: cluster.type}


def needs_label(prerequisite: Key) -> dict[str, str]:
    return {NEEDS + _fit(prerequisite.name, 63): prerequisite.kind}


def dependents_on(prerequisite: Key, cluster: ClusterId) -> Selector:
    return Selector.of(needs_label(prerequisite) | cluster_labels(cluster))


def cluster_of(summary: Manifest) -> ClusterId:
    """Always in the summary's own namespace, whatever its spec says."""
    cluster_type, name = (str(dig(summary, "spec", field, default="")) for field in ("clusterType", "clusterName"))
    return ClusterId(cluster_type, key_of(summary).namespace, name)


def profile_of(summary: Manifest) -> Key:
    """Without a ClusterProfile's label it counts as a Profile's, which may read only its own namespace."""
    labels = dig(summary, "metadata", "labels", default={})
    namespaced = _PROFILE_LABELS["Profile"] in labels or _PROFILE_LABELS["ClusterProfile"] not in labels
    kind = Profile.KIND if namespaced else ClusterProfile.KIND
    owners = dig(summary, "metadata", "ownerReferences", default=())
    labelled = labels.get(_PROFILE_LABELS[kind.kind], "")
    name = next((owner["name"] for owner in owners if owner["kind"] == kind.kind), labelled)
    return kind.key(name, key_of(summary).namespace if namespaced else "")


def _joined(profile: Key, cluster: ClusterId, joint: str) -> str:
    prefix = "p--" if profile.namespace else ""
    return _fit(prefix + joint.join((profile.name, cluster.type.lower(), cluster.name)), 253)


def _fit(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"{name[: limit - 11].rstrip('-.')}-{digest(name).hex()[:10]}"
