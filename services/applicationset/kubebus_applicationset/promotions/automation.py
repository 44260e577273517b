"""What an Auto or Auto-stable Stage deploys next. It follows from state, so no trigger can be lost."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kubebus_applicationset.models import Tag
from kubebus_applicationset.promotions.ledger import Hold, Ledger
from kubebus_applicationset.promotions.promotion import Phase, Promotion
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED


def is_deployable(tag: Tag) -> bool:
    """A tag and its digest end up in quoted YAML and in a git revision, so their characters are limited."""
    is_tag = re.fullmatch(r"\w[-\w.+]{0,127}", tag.name, re.ASCII) and tag.name != NEVER_DEPLOYED
    return bool(is_tag and re.fullmatch(r"[-\w.+:]*", tag.digest, re.ASCII))


def latest_of(tags: Iterable[Tag]) -> Tag | None:
    """By the time of the build, and then by place. Versions play no part."""
    return max(reversed([*filter(is_deployable, tags)]), key=lambda tag: tag.time, default=None)


@dataclass(frozen=True)
class Standing:
    """A Stage's applications. Each map lacks those that have no such tag."""

    latest: Mapping[str, Tag]  # in the stream that feeds the Stage
    deployed: Mapping[str, str]
    stable: Mapping[str, str]


def next_tags(trigger_type: str, now: Standing, ledger: Ledger) -> tuple[dict[str, Tag], Ledger]:
    """The tags to deploy, if any, and the ledger from here on."""
    if ledger.hold:
        return {}, ledger
    new = {name: tag for name, tag in now.latest.items() if _is_newer(tag, ledger.seen.get(name))}
    # A tag that has been built again under its name is new too, unless this is the first that we hear of it.
    done = {
        name: tag
        for name, tag in new.items()
        if tag.name == now.deployed.get(name) == now.stable.get(name)
        and (name not in ledger.seen or ledger.seen[name].name != tag.name or not tag.digest)
    }
    ledger = ledger.model_copy(update={"seen": ledger.seen | done})
    if not (new := {name: tag for name, tag in new.items() if name not in done}):
        return {}, ledger
    if trigger_type == "Auto-stable":
        rest = {name: Tag(name=tag) for name, tag in now.stable.items()}
    else:
        rest = {name: tag for name, tag in now.latest.items() if tag.time >= ledger.seen.get(name, tag).time}
    rest = {
        name: tag for name, tag in rest.items() if tag.name not in (now.deployed.get(name), ledger.shunned.get(name))
    }
    return rest | new, ledger


def after_hold(ledger: Ledger, latest: Mapping[str, Tag], *, is_resumed: bool) -> Ledger:
    """On `resume`, the tags that were rolled back are due again. A newer tag ends the hold without them."""
    if (hold := ledger.hold) is None:
        return ledger
    if is_resumed:
        seen = {
            name: tag
            for name, tag in ledger.seen.items()
            if name not in hold.tags or tag.name == ledger.shunned.get(name)
        }
        return ledger.model_copy(update={"hold": None, "seen": seen})
    if any(_is_newer(latest[name], ledger.seen.get(name)) for name in hold.tags.keys() & latest.keys()):
        shunned = ledger.shunned | {name: tag.name for name, tag in hold.tags.items()}
        return ledger.model_copy(update={"hold": None, "shunned": shunned})
    return ledger


def after_promotion(ledger: Ledger, promotion: Promotion, phase: Phase, left: Mapping[str, str]) -> Ledger:
    """`left` has the tags that it leaves in the set."""
    status = promotion.status
    ledger = ledger.model_copy(
        update={"recorded": ledger.recorded | dict(left), "number": max(ledger.number, status.number)}
    )
    if promotion.spec.trigger == "ByHand" or not (status.started or promotion.spec.trigger == "Automation"):
        return ledger
    seen, shunned, hold = dict(ledger.seen), dict(ledger.shunned), ledger.hold
    if promotion.spec.rollback_to:
        taken_back = {name: tag for name, tag in status.replaced.items() if tag.name != promotion.tags[name]}
        hold = Hold(promotion=promotion.name, tags=(taken_back or status.replaced) | (hold.tags if hold else {}))
    elif hold and phase is Phase.SUCCEEDED:  # someone has chosen to go forward again
        mended = {
            name
            for name, tag in status.tags.items()
            if name in hold.tags and (tag.name == hold.tags[name].name or _is_newer(tag, seen.get(name)))
        }
        rest = {name: tag for name, tag in hold.tags.items() if name not in mended}
        hold = Hold(promotion=hold.promotion, tags=rest) if rest else None
    for name, tag in status.tags.items():
        if _is_newer(tag, seen.get(name)):
            seen[name] = tag
        if phase is Phase.FAILED:
            shunned[name] = tag.name
        elif phase is Phase.SUCCEEDED and shunned.get(name) == tag.name:
            del shunned[name]
    return ledger.model_copy(update={"seen": seen, "shunned": shunned, "hold": hold})


def _is_newer(tag: Tag, seen: Tag | None) -> bool:
    return seen is None or ((tag.name, tag.digest) != (seen.name, seen.digest) and tag.time >= seen.time)
