"""The gate for deletions. Every worker and command deletes through `delete_permitted`, and nothing else sends DELETE.

The caller brings the live object and its `Evidence`. The gate asks, in this order:

1. Does the object carry our marks?
2. If it was dropped: was the set that lacks it made whole?
3. Does a keep option, or a rule of the caller's, protect it?
4. What would go with it? A CRD takes its objects, a Namespace its contents, and a claim its volume.
"""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Self

from kubebus_engine.client.protocol import Cluster, ClusterReader, Propagation
from kubebus_engine.core.annotations import HELM_RESOURCE_POLICY, annotation, is_terminating, object_option
from kubebus_engine.core.errors import ApiError, Conflict
from kubebus_engine.core.objects import CRD, NAMESPACE, VOLUMES, Key, Manifest, dig, key_of
from kubebus_engine.ssa.holders import without_addresses

_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
# What Kubernetes, OpenShift and Istio put into every Namespace.
_IN_EVERY_NAMESPACE = {
    "ServiceAccount": ("default", "builder", "deployer"),
    "ConfigMap": ("kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"),
    "RoleBinding": ("system:deployers", "system:image-builders", "system:image-pullers"),
}


class Cause(Enum):
    DROPPED = auto()  # its owner no longer wants it; `Prune=false` keeps it
    OWNER_DELETED = auto()  # `Delete=false` and helm's resource policy keep it
    RECREATED = auto()  # it is to be made again as `Evidence.successor`; any keep option keeps it
    SPENT = auto()  # a hook that has run, or a record of our own; keep options do not apply


class Fate(StrEnum):
    DELETED = "Deleted"
    TERMINATING = "Terminating"  # it was on its way out already
    KEPT = "Kept"
    UNCONFIRMED = "Unconfirmed"  # kept until someone approves


class Removal(NamedTuple):
    """`live` is what is left: the object while it is kept or finalizers hold it, and None once it is gone."""

    key: Key
    fate: Fate
    reason: str
    live: Manifest | None


@dataclass(frozen=True)
class Evidence:
    """Why an object may go.

    `is_ours` tests an object's marks. For a Namespace it is also given the metadata of each object inside.
    `wanted` is what the owner still wants, and `gaps` are the reasons why that set may not be whole.
    `default` is the keep option's value for objects that set none: "true", "false" or "confirm".
    `refusal` gives any other reason to keep an object, such as its project's.
    `with_data` says that the owner has asked, for this very object, that what it holds goes too.
    """

    cause: Cause
    is_ours: Callable[[Manifest], bool]
    wanted: Collection[Key] = ()
    gaps: Sequence[str] = ()
    default: str = "true"
    confirmed: bool = False
    refusal: Callable[[Key], str | None] = lambda _: None
    with_data: bool = False
    successor: Manifest | None = None

    @classmethod
    def naming(cls, live: Manifest, cause: Cause = Cause.OWNER_DELETED, *, with_data: bool = False) -> Self:
        """For an object that a user has named, or that was found by its marks. It vouches for nothing else."""
        return cls(cause, lambda each: key_of(each) == key_of(live), with_data=with_data)

    def objection(self, live: Manifest) -> Removal | None:
        """All that can be told without a request. `judge_deletion` tells the rest."""
        key = key_of(live)
        if reason := self._lack_of_proof(live) or self._keep_option(live) or self._collateral(live):
            return Removal(key, Fate.KEPT, reason, live)
        for option in self._options:
            asks = (object_option(live, option) or self.default) == "confirm"
            if asks and not (self.confirmed or is_terminating(live)):
                return Removal(key, Fate.UNCONFIRMED, f"the sync option {option}=confirm asks for approval", live)
        return None

    @property
    def _options(self) -> tuple[str, ...]:
        """The sync options that can protect an object from this cause."""
        if self.cause is Cause.RECREATED:
            return () if self.with_data else ("Prune", "Delete")
        return {Cause.DROPPED: ("Prune",), Cause.OWNER_DELETED: ("Delete",)}.get(self.cause, ())

    def _lack_of_proof(self, live: Manifest) -> str | None:
        if not self.is_ours(live):
            return "it lacks the marks that would show it to be ours"
        if key_of(live) in self.wanted:
            return "it is still wanted"
        if self.gaps:
            return f"it may still be wanted: {self.gaps[0]}"
        return self.refusal(key_of(live))

    def _keep_option(self, live: Manifest) -> str | None:
        for option in self._options:
            if (object_option(live, option) or self.default) == "false":
                return f"the sync option {option}=false protects it"
        if "Delete" in self._options and annotation(live, HELM_RESOURCE_POLICY) == "keep":
            return f"{HELM_RESOURCE_POLICY} is keep"
        return None

    def _collateral(self, live: Manifest) -> str | None:
        key = key_of(live)
        if key.group_kind == CRD:
            return "a CustomResourceDefinition would take all its objects with it"
        if key.group_kind == NAMESPACE and key.name in _SYSTEM_NAMESPACES:
            return "it is one of Kubernetes's own"
        if self.cause is not Cause.RECREATED:
            return None
        if key.group_kind == NAMESPACE:
            return "a Namespace would take everything in it along"
        return "its data would be lost" if holds_data(live) and not self.with_data else None


def holds_data(live: Manifest) -> bool:
    """Whether a volume goes with this object."""
    takes_claims = dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    return key_of(live).group_kind in VOLUMES or takes_claims


async def judge_deletion(cluster: Cluster, live: Manifest, evidence: Evidence) -> Removal | None:
    """Why the gate would keep the object, or None if it would delete it. Writes nothing."""
    key, objection = key_of(live), evidence.objection(live)
    if is_terminating(live) or (objection and objection.fate is Fate.KEPT):
        return objection
    if key.group_kind == NAMESPACE and not evidence.with_data:
        if held := await _held_by_contents(cluster, key.name, evidence):
            return Removal(key, *held, live)
    elif evidence.successor and (reason := await _refusal_of(cluster, evidence.successor, live)):
        return Removal(key, Fate.KEPT, reason, live)
    return objection


async def delete_permitted(
    cluster: Cluster,
    live: Manifest,
    evidence: Evidence,
    *,
    if_unchanged: bool = False,
    propagation: Propagation = "Background",
) -> Removal:
    """Deletes an object that was just read, unless the gate keeps it.

    Raises Conflict if another object has taken its name or, with `if_unchanged`, if it has changed at all.
    """
    if objection := await judge_deletion(cluster, live, evidence):
        return objection
    if is_terminating(live):
        return Removal(key_of(live), Fate.TERMINATING, "it is being deleted already", live)
    left = await cluster.delete(live, if_unchanged=if_unchanged, propagation=propagation)
    return Removal(key_of(live), Fate.DELETED, "", left)


async def _held_by_contents(cluster: ClusterReader, namespace: str, evidence: Evidence) -> tuple[Fate, str] | None:
    """A Namespace goes only if everything in it could go by the same evidence."""
    if wanted := next((key for key in evidence.wanted if key.namespace == namespace), None):
        return Fate.KEPT, f"it holds {wanted}, which stays"
    listing, unconfirmed = await cluster.list_all(namespace), None
    for content in sorted(listing.objects, key=key_of):
        if not _is_incidental(content) and (objection := evidence.objection(content)):
            if not evidence.is_ours(content):
                return Fate.KEPT, f"it holds {objection.key}, which is somebody else's"
            if objection.fate is Fate.KEPT:
                return Fate.KEPT, f"it holds {objection.key}, which stays"
            unconfirmed = Fate.UNCONFIRMED, f"it holds {objection.key}, and {objection.reason}"
    return (Fate.KEPT, f"its contents cannot all be read: {listing.gaps[0]}") if listing.gaps else unconfirmed


def _is_incidental(content: Manifest) -> bool:
    """Whether it is going already, goes with its owner, or is made for every Namespace or Service."""
    key = key_of(content)
    is_standard = key.name in _IN_EVERY_NAMESPACE.get(key.kind, ()) or key.group_kind == ("", "Endpoints")
    return is_standard or is_terminating(content) or bool(dig(content, "metadata", "ownerReferences"))


async def _refusal_of(cluster: Cluster, successor: Manifest, live: Manifest) -> str | None:
    """A typo must not cost the old object. The server validates the new one before it finds the name taken."""
    try:
        with contextlib.suppress(Conflict):
            await cluster.create(without_addresses(successor, [live]), dry_run=True, validate=False)
    except ApiError as error:
        return f"it could not be made again: {error}"
    return None
