"""The fleet as a grid of clusters by profiles. Where it is too large for a page, the worst of each are kept."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kubebus.insight.fleet.entries import severity
from kubebus.insight.fleet.progress import Fleet, Placement
from kubebus_helm_template.clusters.naming import summary_name
from kubebus_helm_template.models import ClusterSummary

T = TypeVar("T")

MAX_CLUSTERS, MAX_PROFILES = 200, 40


def grid_of(fleet: Fleet) -> dict[str, Any]:
    clusters = _worst_first(fleet.placements, lambda placement: placement.cluster)
    profiles = _worst_first(fleet.placements, lambda placement: placement.profile)
    columns = sorted(profiles[:MAX_PROFILES], key=lambda key: (key.name, key))
    cells = {(placement.cluster, placement.profile): placement for placement in fleet.placements}
    progress = {(each.profile_kind, each.profile_namespace, each.profile): each for each in fleet.progress}
    return {
        "profiles": [
            {"object": key._asdict()} | progress[key.kind, key.namespace, key.name].model_dump() for key in columns
        ],
        "clusters": [
            cluster._asdict() | {"cells": [_cell(cells.get((cluster, profile))) for profile in columns]}
            for cluster in clusters[:MAX_CLUSTERS]
        ],
        "more_clusters": len(clusters[MAX_CLUSTERS:]),
        "more_profiles": len(profiles[MAX_PROFILES:]),
        "warnings": list(fleet.warnings),
    }


def _worst_first(placements: Sequence[Placement], part: Callable[[Placement], T]) -> list[T]:
    return list(dict.fromkeys(map(part, sorted(placements, key=lambda placement: severity(placement.worst.status)))))


def _cell(placement: Placement | None) -> dict[str, Any] | None:
    if placement is None:
        return None
    name = summary_name(placement.profile, placement.cluster)
    return {
        "summary": ClusterSummary.KIND.key(name, placement.cluster.namespace)._asdict(),
        "status": placement.worst.status,
        "entries": [entry.model_dump(include={"name", "version", "status", "message"}) for entry in placement.entries],
    }
