"""The labels and annotations that say whose an object is. They are Sveltos's, so each can take over from the other."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

from kubebus_engine import Cluster, Key, Manifest, Selector, annotation, dig, merge_patch
from kubebus_engine.ssa.diff import writable
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.models import Feature, ProfileSpec
from kubebus_helm_template.wanted.objects import DesiredObject, Origin
from kubebus_runtime import Create, Delete, On, Patch, Put, Reader

MANAGER = "application/apply-patch"  # Sveltos's field manager; under another, the fields that it set would never go
_PREFIX = "projectsveltos.io/"
HASH, CLUSTER = _PREFIX + "hash", _PREFIX + "clustersummary"
FORCE = _PREFIX + "forceRecreate"
CREATED = "kubebus.dev/created-by-profile"  # on a Namespace that was not there before
_REASON, _TYPE = _PREFIX + "reason", _PREFIX + "deploymenttype"
_REFERENCE = tuple(f"{_PREFIX}reference-{part}" for part in ("kind", "namespace", "name", "tier"))
_OWNER = tuple(f"{_PREFIX}owner-{part}" for part in ("kind", "name", "tier"))
_PROFILE_KINDS = ("ClusterProfile", "Profile")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}

# The merge patch that makes an object nobody's. Older objects have their reference in labels.
_DISOWN = {
    "metadata": {"annotations": dict.fromkeys([*_REFERENCE, *_OWNER, CREATED]), "labels": dict.fromkeys(_REFERENCE)}
}


@dataclass(frozen=True)
class Owner:
    """One profile on one cluster."""

    profile: Key
    cluster: ClusterId
    spec: ProfileSpec

    def marks(self, desired: DesiredObject) -> Manifest:
        """As a merge patch."""
        annotations = {
            **dict(zip(_REFERENCE, (*desired.origin, str(desired.entry.tier)), strict=True)),
            **dict(zip(_OWNER, (self.profile.kind, self.profile.name, str(self.spec.tier)), strict=True)),
            CLUSTER: self._cluster_mark,
            _TYPE: desired.entry.deployment_type,
        }
        return {"metadata": {"labels": {_REASON: desired.feature}, "annotations": annotations}}

    def marked(self, desired: DesiredObject, manifest: Manifest, *, with_hash: bool) -> Manifest:
        """`manifest` is the desired one with its namespace settled. Its hash could confirm a guess at a password."""
        annotations = self.spec.extra_annotations | ({HASH: _hash(manifest)} if with_hash else {})
        extras = {"labels": self.spec.extra_labels, "annotations": annotations}
        return dict(merge_patch(merge_patch(writable(manifest), {"metadata": extras}), self.marks(desired)))

    def is_named_by(self, live: Manifest) -> bool:
        return owner_of(live) == (self.profile.kind, self.profile.name)

    def has_deployed(self, live: Manifest, *, is_local: bool) -> bool:
        """One profile may reach a cluster twice: as a managed cluster, and with `Local` objects."""
        return (
            any(_REFERENCE[2] in dig(live, "metadata", part, default=()) for part in ("annotations", "labels"))
            and self.is_named_by(live)
            and annotation(live, CLUSTER) in ("", self._cluster_mark)
            and annotation(live, _TYPE) in ("", "Local" if is_local else "Remote")
        )

    def outranks(self, live: Manifest) -> bool:
        tier = annotation(live, _OWNER[2])
        return not tier.isdecimal() or self.spec.tier < int(tier)

    @property
    def _cluster_mark(self) -> str:
        return f"{self.cluster.type.lower()}-{self.cluster.namespace}-{self.cluster.name}"


class Place(NamedTuple):
    """The managed cluster or, with no `remote`, the management cluster, under the field manager of manifests."""

    reader: Reader
    remote: Cluster | None

    @property
    def view(self) -> Cluster:
        """For reads and dry runs."""
        return (self.remote or self.reader.cluster).as_manager(MANAGER)

    def on(self, write: Put | Create | Patch | Delete) -> On:
        return On(self.remote, write, manager=MANAGER)


def owner_of(live: Manifest) -> tuple[str, str] | None:
    """The profile's kind and name. Older objects have them in an owner reference."""
    if name := annotation(live, _OWNER[1]):
        return annotation(live, _OWNER[0]), name
    references = dig(live, "metadata", "ownerReferences", default=())
    return next(((each["kind"], each["name"]) for each in references if _is_profile(each)), None)


def origin_of(live: Manifest) -> Origin:
    return Origin(
        *(annotation(live, each) or dig(live, "metadata", "labels", each, default="") for each in _REFERENCE[:3])
    )


def feature_of(live: Manifest) -> str | None:
    return dig(live, "metadata", "labels", _REASON)  # type: ignore[no-any-return]


def disowned(live: Manifest) -> Manifest:
    """The merge patch that removes both forms of the marks."""
    references = dig(live, "metadata", "ownerReferences", default=[])
    others = [each for each in references if not _is_profile(each)]
    return {"metadata": _DISOWN["metadata"] | ({} if others == references else {"ownerReferences": others or None})}


def of_feature(feature: Feature) -> Selector:
    return Selector.of({_REASON: feature})


def _is_profile(reference: Manifest) -> bool:
    return reference["kind"] in _PROFILE_KINDS and reference["apiVersion"].startswith("config.projectsveltos.io/")


def _hash(manifest: Manifest) -> str:
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":"), ensure_ascii=False).translate(_GO_ESCAPES)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
