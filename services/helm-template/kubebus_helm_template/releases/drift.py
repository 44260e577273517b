"""Finds the objects of a release that were edited or deleted, and remembers which repairs did not last."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubebus_engine import Cluster, GroupKind, Key, Manifest, annotation, dig
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.wording import listed
from kubebus_engine.ssa.drift import drifted_fields
from kubebus_helm_template.clusters.naming import IGNORE_DRIFT, status_hash
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.fields.manifests import DriftExclusion
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.objects import Located
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.inputs.exclusions import ignore_rules

_REPAIRS = "kubebus.dev/drift-repairs"
_MOST_REPAIRS_OF_A_PROGRAM, _MOST_REPAIRS = 2, 5
_MOST_OBJECTS, _MOST_FIELDS = 5, 6


class Drift(NamedTuple):
    """One field of an object. With no `field`, the whole object is missing."""

    key: Key
    field: str = ""
    by_hand: bool = True

    @property
    def id(self) -> str:
        return status_hash(self)


class Repairs(dict[str, int]):
    """How often in a row each drift was repaired, by its id.

    It is an annotation on the latest revision, so all replicas see it and an ordinary upgrade starts afresh.
    """

    @classmethod
    def of(cls, release: Release) -> "Repairs":
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            stored = json.loads(annotation(release.secret, _REPAIRS) or "{}")
            return cls({name: int(count) for name, count in stored.items()})
        return cls()

    def is_futile(self, drift: Drift) -> bool:
        """A program that undoes a repair will undo the next one too. A person gets more tries."""
        return self.get(drift.id, 0) >= (_MOST_REPAIRS if drift.by_hand else _MOST_REPAIRS_OF_A_PROGRAM)

    def after_upgrade(self, found: Iterable[Drift], remaining: Iterable[Drift]) -> "Repairs":
        counted = {drift.id: self.get(drift.id, 0) + 1 for drift in found}
        # What the upgrade did not remove needs no second try.
        return Repairs(self | counted | {drift.id: _MOST_REPAIRS for drift in remaining if drift.id in counted})

    def only(self, drifts: Iterable[Drift]) -> "Repairs":
        return Repairs({drift.id: self[drift.id] for drift in drifts if drift.id in self})

    @property
    def patch(self) -> Manifest:
        return {"metadata": {"annotations": {_REPAIRS: json.dumps(self) if self else None}}}


async def find_drift(
    client: Cluster, release: ReleaseId, manifest: str, exclusions: Sequence[DriftExclusion]
) -> list[Drift]:
    """What an upgrade would put back. `client` has to be helm's field manager."""

    async def check(located: Located) -> list[Drift]:
        if any(
            dig(each, "metadata", "annotations", IGNORE_DRIFT) is not None for each in (located.rendered, located.live)
        ):
            return []
        if located.live is None:
            return [] if _is_meant_to_go(located) else [Drift(located.key)]
        rules = ignore_rules(located.rendered, release.namespace, exclusions)
        fields = await drifted_fields(client, located.target, located.live, rules)
        return [Drift(located.key, field.name, field.by_hand) for field in fields]

    located = await objects.locate(client, await objects.parse(manifest), release)
    # Of an object that the chart renders twice, the last is applied last.
    checked = await concurrently(check, {each.key: each for each in located}.values())
    return [drift for drifts in checked for drift in drifts]


def _is_meant_to_go(located: Located) -> bool:
    """Kubernetes deletes such a Job once it has finished. A generated name cannot be looked up at all."""
    expires = dig(located.target, "spec", "ttlSecondsAfterFinished") is not None
    return not located.key.name or (expires and located.key.group_kind == GroupKind("batch", "Job"))


def describe(drifts: Iterable[Drift]) -> str:
    """Such as `Deployment web/app (spec.replicas); Service web/app (deleted)`. It never holds a value."""
    fields: dict[Key, list[str]] = {}
    for drift in drifts:
        fields.setdefault(drift.key, []).append(drift.field or "deleted")
    return listed([f"{key} ({listed(names, _MOST_FIELDS)})" for key, names in fields.items()], _MOST_OBJECTS, "; ")
