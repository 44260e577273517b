"""The one way to apply. A sync, a worker's children and a diff's dry run all come through here."""

from dataclasses import dataclass

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.objects import Manifest, dig, key_of
from kubebus_engine.ssa.ignore import IgnoreRule, with_live_values
from kubebus_engine.ssa.takeover import take_over


@dataclass(frozen=True)
class ApplyOptions:
    """`keep` names fields that stay as they are live, and `take_over` field managers whose fields become ours.

    With `replace`, the whole object is sent as an update, as `kubectl replace` does.
    """

    keep: tuple[IgnoreRule, ...] = ()
    take_over: tuple[str, ...] = ()
    replace: bool = False
    validate: bool = True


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

    With `if_unchanged`, it raises Conflict if the object is no longer `live`.
    """
    validate = options.validate
    if live and not (dry_run or options.replace):
        live = await take_over(cluster, live, options.take_over)
    if live and any(rule.covers(key_of(target)) for rule in options.keep):
        # The live values that are copied here must still be the live ones when the write arrives.
        target, if_unchanged = with_live_values(target, live, options.keep), True
    if live and if_unchanged and not dry_run:
        target = with_metadata(target, **{name: dig(live, "metadata", name) for name in ("uid", "resourceVersion")})
    if not options.replace:
        return await cluster.apply(target, dry_run=dry_run, validate=validate)
    if live:
        return await cluster.replace(_as_replacement(target, live), dry_run=dry_run, validate=validate)
    return await cluster.create(target, dry_run=dry_run, validate=validate)


def _as_replacement(target: Manifest, live: Manifest) -> Manifest:
    # Finalizers are promises that others have made, so they outlast a replace.
    finalizers = dig(target, "metadata", "finalizers") or dig(live, "metadata", "finalizers")
    return with_metadata(target, resourceVersion=live["metadata"]["resourceVersion"], finalizers=finalizers)
