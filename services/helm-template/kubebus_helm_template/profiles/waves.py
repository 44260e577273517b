"""The order of a rollout: an annotation puts each cluster in a wave, and a wave starts when the lower ones are done."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from kubebus_engine import dig
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import Cluster
from kubebus_helm_template.profiles.rollout import Progress, Rollout, advance

T = TypeVar("T")

_CHECKED_PER_WAVE = 5


def wave_of(cluster: Cluster) -> int | None:
    """None if the annotation is not a whole number."""
    text = str(dig(cluster.manifest, "metadata", "annotations", naming.ROLLOUT_WAVE, default="0")).strip()
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,9}", text) else None


def advance_in_waves(previous: Rollout[T], clusters: Mapping[T, Progress], limit: int) -> Rollout[T]:
    """`advance`, for the lowest wave that has work left. A change that arrives meanwhile starts again at the first."""
    if not limit or not clusters:
        return advance(previous, clusters, limit)
    for wave in sorted({each.wave for each in clusters.values()}):
        members = {key: each for key, each in clusters.items() if each.wave == wave}
        later = {key: each for key, each in clusters.items() if each.wave > wave}
        held = [key for key, each in later.items() if each.has_token or (each.is_behind and each.available)]
        current = advance(previous, members, limit, others_wait=bool(held))
        if current.updating or not (held and _is_finished(members)):
            break
    # A cluster of a later wave that has failed keeps its place while the correction goes through the earlier ones.
    updating = [*current.updating, *(key for key in previous.updating if key in later and not later[key].provisioned)]
    done = [key for key, each in clusters.items() if each.is_done and (updating or held)]
    return replace(current, updating=updating, updated=done, held=held, wave=wave)


def to_check(clusters: Mapping[T, Progress]) -> list[T]:
    """Clusters that look done, but may only be slower to notice a changed input than one of a later wave was.

    Each costs the profile a rendering of its templates, so they are only a few of each wave, available ones first.
    """
    asking = [each.wave for each in clusters.values() if each.waiting or each.has_token]
    earlier = sorted({each.wave for each in clusters.values() if asking and each.wave < max(asking)})
    done = sorted((key for key, each in clusters.items() if each.is_done), key=lambda key: not clusters[key].available)
    return [key for wave in earlier for key in [key for key in done if clusters[key].wave == wave][:_CHECKED_PER_WAVE]]


def _is_finished(members: Mapping[T, Progress]) -> bool:
    """Unavailable clusters are passed over, but a wave of only those has tried nothing."""
    if any(each.has_current_inputs is False and each.available for each in members.values()):
        return False
    checked = [each.has_current_inputs for each in members.values() if each.has_current_inputs is not None]
    return any(checked or (each.is_done for each in members.values()))
