"""The one way to apply. A sync, a worker's children and a diff's dry run all come through here.

An apply that the server accepts costs one request. After a refusal, dry runs look for a way to the target that keeps
the object: see `blockers` and `rewrites`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.errors import ApiError
from kubebus_engine.core.fields import Path
from kubebus_engine.core.objects import Manifest, dig, key_of
from kubebus_engine.manifests.duplicates import without_duplicates
from kubebus_engine.ssa.blockers import BlockerSearch
from kubebus_engine.ssa.ignore import IgnoreRule, ignored_paths, with_live_values
from kubebus_engine.ssa.ownership import is_applied
from kubebus_engine.ssa.refusals import causes_of
from kubebus_engine.ssa.rewrites import learn_rewrites, with_known_rewrites
from kubebus_engine.ssa.takeover import take_fields, take_over

# Nearly all of these is immutable and admission often rewrites them, so a refusal is what to expect.
_DRY_RUN_FIRST = (("batch", "Job"), ("", "Pod"))
_log = logging.getLogger("kubebus_engine")


@dataclass(frozen=True)
class ApplyOptions:
    """`keep` names fields that stay as they are live, and `take_over` field managers whose fields become ours.

    With `replace`, the whole object is sent as an update, as `kubectl replace` does.
    """

    keep: tuple[IgnoreRule, ...] = ()
    take_over: tuple[str, ...] = ()
    replace: bool = False
    validate: bool = True


class ApplyPlan(NamedTuple):
    """Once `blockers` are ours, applying `manifest` gives `predicted`."""

    manifest: Manifest
    predicted: Manifest
    blockers: Sequence[Path] = ()


async def apply_object(
    cluster: Cluster,
    target: Manifest,
    live: Manifest | None,
    options: ApplyOptions = ApplyOptions(),
    *,
    dry_run: bool = False,
    if_unchanged: bool = False,
) -> Manifest:
    """Writes `target` over `live`, which was just read, and returns the server's answer.

    With `if_unchanged`, it raises Conflict if the object is no longer `live`. It returns `live` itself, without a
    write, if all that differs is what admission rewrote in immutable fields.
    """
    if dry_run:
        return (await plan_apply(cluster, target, live, options)).predicted
    target = without_duplicates(target, _log.warning)
    if live is None:
        return await _send(cluster, target, None, options)
    if any(rule.covers(key_of(target)) for rule in options.keep):
        # The live values that are copied here must still be the live ones when the write arrives.
        target, if_unchanged = with_live_values(target, live, options.keep), True
    if options.replace:
        return await _send(cluster, _conditional(target, live) if if_unchanged else target, live, options)
    return await _apply_over(cluster, target, await take_over(cluster, live, options.take_over), options, if_unchanged)


async def prepare_apply(
    cluster: Cluster, target: Manifest, live: Manifest, options: ApplyOptions = ApplyOptions(), *, manager: str
) -> Manifest:
    """Clears the way for another program, such as helm, to apply `target` as `manager`. Changes only managedFields.

    Returns the manifest to apply, which differs from `target` where that has duplicates, or fields that must keep
    their live values. Raises ApiError if the apply would be refused all the same, and Conflict if `live` is old.
    """
    plan = await plan_apply(cluster, target, live, options, manager=manager)
    await take_fields(cluster, live, plan.blockers, manager)
    return plan.manifest


async def plan_apply(
    cluster: Cluster, target: Manifest, live: Manifest | None, options: ApplyOptions, *, manager: str = ""
) -> ApplyPlan:
    """Makes only dry runs. Raises ApiError if there is no way to write the target."""
    target = without_duplicates(target)
    target = with_live_values(target, live, options.keep) if live else target
    if live is None or options.replace:
        return ApplyPlan(target, await _send(cluster, target, live, options, dry_run=True))
    return await _plan(cluster, with_known_rewrites(target, live), live, options, manager or cluster.manager)


async def _apply_over(
    cluster: Cluster, target: Manifest, live: Manifest, options: ApplyOptions, if_unchanged: bool
) -> Manifest:
    async def send(manifest: Manifest, blockers: Sequence[Path] = ()) -> Manifest:
        if is_settled(manifest):
            return live
        current = await take_fields(cluster, live, blockers, cluster.manager)
        return await _send(cluster, _conditional(manifest, current) if if_unchanged else manifest, current, options)

    def is_settled(manifest: Manifest) -> bool:
        return manifest is not target and is_applied(manifest, live, cluster.manager)

    manifest = with_known_rewrites(target, live)
    search = _search(cluster, manifest, live, options, cluster.manager)
    if is_settled(manifest) or not (key_of(target).group_kind in _DRY_RUN_FIRST or search.edited_items):
        try:
            return await send(manifest)
        except ApiError as refusal:
            plan = await _repair(search, options, refusal)
    else:
        plan = await _plan(cluster, manifest, live, options, cluster.manager)
    return await send(plan.manifest, plan.blockers)


async def _plan(cluster: Cluster, target: Manifest, live: Manifest, options: ApplyOptions, manager: str) -> ApplyPlan:
    search = _search(cluster, target, live, options, manager)
    try:
        predicted = await _send(cluster, target, live, options, dry_run=True)
    except ApiError as refusal:
        return await _repair(search, options, refusal)
    unblocked = await search.without_edited_items()
    return ApplyPlan(target, unblocked.predicted, unblocked.blockers) if unblocked else ApplyPlan(target, predicted)


async def _repair(search: BlockerSearch, options: ApplyOptions, refusal: ApiError) -> ApplyPlan:
    """Raises `refusal` again if neither the live object nor admission is its cause."""
    cluster, target, live = search.cluster, search.target, search.live
    if causes_of(refusal):
        await learn_rewrites(cluster, target, live, refusal)
        if (rewritten := with_known_rewrites(target, live)) != target:
            return await _plan(cluster, rewritten, live, options, search.manager)
        if unblocked := await search.resolve(refusal):
            return ApplyPlan(target, unblocked.predicted, unblocked.blockers)
    raise refusal


def _search(cluster: Cluster, target: Manifest, live: Manifest, options: ApplyOptions, manager: str) -> BlockerSearch:
    return BlockerSearch(cluster, target, live, manager, ignored_paths(options.keep, live))


async def _send(
    cluster: Cluster, target: Manifest, live: Manifest | None, options: ApplyOptions, *, dry_run: bool = False
) -> Manifest:
    if not options.replace:
        return await cluster.apply(target, dry_run=dry_run, validate=options.validate)
    if live:
        return await cluster.replace(_as_replacement(target, live), dry_run=dry_run, validate=options.validate)
    return await cluster.create(target, dry_run=dry_run, validate=options.validate)


def _conditional(target: Manifest, live: Manifest) -> Manifest:
    return with_metadata(target, **{name: dig(live, "metadata", name) for name in ("uid", "resourceVersion")})


def _as_replacement(target: Manifest, live: Manifest) -> Manifest:
    # Other controllers rely on their finalizers, so those outlast a replace.
    finalizers = dig(target, "metadata", "finalizers") or dig(live, "metadata", "finalizers")
    return with_metadata(target, resourceVersion=live["metadata"]["resourceVersion"], finalizers=finalizers)
