"""Finds the documents that were meant for a worker, and that no pass would refuse because none would read them."""

import unicodedata
from collections.abc import Iterable

from kubebus_engine import GroupKind, Kind, Manifest, kind_of
from kubebus_runtime.api.coverage import likeness
from kubebus_runtime.api.crds import is_custom
from kubebus_runtime.api.worker import Worker

_ALIKE = 0.8
_GITLAB_OPERATORS = GroupKind("apps.gitlab.com", "GitLab")  # a real kind, though its name is so near to ours


def near_miss(manifest: Manifest, workers: Iterable[Worker]) -> str | None:
    """What is wrong with a document whose kind or apiVersion is nearly a worker's, or with a field of an input.

    Another product's kind of the same name, such as Kargo's Stage, is no mistake.
    """
    given, workers = kind_of(manifest), list(workers)
    inputs = {model.KIND: model for worker in workers for model in worker.inputs}
    if given in inputs:
        return "; ".join(inputs[given].refusals(manifest)) or None
    ours = [
        kind for kind in (*(root.model.KIND for each in workers for root in each.roots), *inputs) if is_custom(kind)
    ]
    if given in ours or given.group_kind == _GITLAB_OPERATORS:
        return None
    meant = max((kind for kind in ours if _is_near(given, kind)), key=lambda kind: _alike(given, kind), default=None)
    if meant is None:
        return None
    slips = [f"kind: {meant.kind}"] * (given.kind != meant.kind)
    slips += [f"apiVersion: {meant.api_version}"] * (given.api_version != meant.api_version)
    return f"no worker reads {given.kind} of {given.api_version}; did you mean {' and '.join(slips)}?"


def _is_near(given: Kind, ours: Kind) -> bool:
    if unicodedata.normalize("NFKC", given.kind).lower() == ours.kind.lower():
        # With no dot in its group, it can be no other product's kind.
        is_same_product = given.group.split(".")[-2:] == ours.group.split(".")[-2:] or "." not in given.group
        return is_same_product or likeness(*(each.group.rpartition(".")[0] for each in (given, ours))) >= _ALIKE
    return likeness(given.group, ours.group) >= _ALIKE and likeness(given.kind, ours.kind) >= _ALIKE


def _alike(given: Kind, ours: Kind) -> float:
    return likeness(given.kind, ours.kind)
