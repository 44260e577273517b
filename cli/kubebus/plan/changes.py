"""From two forms of an object to a change: its diff, its images and its risks."""

from collections.abc import Collection, Mapping, Sequence

from kubebus.plan.masking import Secrets, masked
from kubebus.plan.result import HOME, Action, Change, Image
from kubebus.plan.risks import is_made_again, risks_of, template_of
from kubebus.plan.risks.removal import Leftover
from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_engine.core.objects import same_json
from kubebus_engine.core.pods import containers_of
from kubebus_engine.ssa.diff import normalise, unified

_NO_SECRETS = Secrets()


def change_between(
    cluster: str,
    before: Manifest | None,
    after: Manifest | None,
    owner: Key,
    via: Sequence[Key] = (),
    *,
    sensitive: Collection[Sequence[str]] = (),
    secrets: Secrets = _NO_SECRETS,
    leftover: Leftover | None = None,
    rivals: Sequence[Key] = (),
    options: Mapping[str, str] | None = None,
    context: int = 3,
) -> Change | None:
    """None if the two are alike. An empty `cluster` is the one that holds the roots.

    `sensitive` are further fields to mask. `leftover` says why an object that is no longer wanted would stay.
    `rivals` are other roots that want it too, and `options` are the owner's sync options.
    """
    before, after = (side and normalise(side) for side in (before, after))
    if same_json(before, after) or (current := after or before) is None:
        return None
    key = key_of(current)
    key = key._replace(name=key.name or str(dig(current, "metadata", "generateName", default="")))
    shown = before and masked(before, None, sensitive), after and masked(after, before, sensitive)
    action: Action = "create" if before is None else "update" if after else "delete"
    risks = risks_of(before, after, leftover=leftover, rivals=rivals, options=options or {})
    return Change(
        action,
        cluster or HOME,
        current["apiVersion"],
        key,
        owner,
        tuple(via),
        secrets.hide_copies(unified(key, shown[0], shown[1], ("before", "after"), context)),
        {risk: secrets.hide_copies(reason) for risk, reason in risks.items()},
        _new_images(before, after),
        bool(after) and is_made_again(current, options or {}, refused=True),
        before,
        after,
    )


def _new_images(before: Manifest | None, after: Manifest | None) -> tuple[Image, ...]:
    old, new = (
        {str(each.get("name")): str(each["image"]) for each in containers_of(template_of(side)) if each.get("image")}
        for side in (before, after)
    )
    return tuple(dict.fromkeys(Image(old.get(name), image) for name, image in new.items() if old.get(name) != image))
