"""The rules among one Stage's Promotions. Every list here is oldest first."""

from collections.abc import Mapping, Sequence

from kubebus_applicationset.models import Tag
from kubebus_applicationset.promotions.promotion import Phase, Promotion
from kubebus_runtime import Stalled

KEPT = 20


def supersedes(newer: Promotion, older: Promotion) -> bool:
    """A person's request does not wait for tags that it replaces, nor for an approval. Automation always waits."""
    if newer.spec.trigger != "Request" or older.status.restoring:
        return False
    replaces = older.tags.keys() <= newer.tags.keys()
    return replaces or bool(newer.spec.rollback_to) or older.status.phase is Phase.AWAITING_APPROVAL


def written_over(promotions: Sequence[Promotion], application: str, tag: str, *, is_running: bool) -> Tag | None:
    """What the last Promotion has put in the set in place of this tag, if the Application may not have it yet.

    One that fails does not wait for the tag that it puts back. If its own tag runs all the same, someone wanted that.
    """
    started = [each.status for each in promotions if each.status.started and application in each.status.tags]
    if not (started and (last := started[-1]).is_written):
        return None
    if application in last.restoring:
        is_newest = last.tags[application].name == tag and not (last.phase.is_final and is_running)
        return last.restoring[application] if is_newest else None
    is_newest = last.phase is Phase.DEPLOYING and last.replaced[application].name == tag
    return last.tags[application] if is_newest else None


def successes(promotions: Sequence[Promotion]) -> list[Promotion]:
    """With the records of tags that were written by hand, because a rollback goes from and to those too."""
    return [each for each in promotions if each.status.phase in (Phase.SUCCEEDED, Phase.RECORDED)]


def settled_tags(promotions: Sequence[Promotion]) -> dict[str, Tag]:
    """Each application's tag as of its last success."""
    by_time = sorted(successes(promotions), key=lambda each: each.status.finished)
    return by_time[-1].status.settled if by_time else {}


def expired(promotions: Sequence[Promotion], holding: str | None) -> list[Promotion]:
    """The last two successes stay, since a rollback goes from one to the other, and so does one that holds."""
    needed = {holding, *(each.name for each in successes(promotions)[-2:])}
    return [each for each in promotions[:-KEPT] if each.status.phase.is_final and each.name not in needed]


def rollback_target(
    promotions: Sequence[Promotion], deployed: Mapping[str, str], named: str | None = None
) -> tuple[Promotion, dict[str, Tag]]:
    """The success to go back to, and those of its tags that are not deployed now. Raises Stalled if there is none.

    A second rollback goes further back, and not to what the first one undid.
    """
    candidates = successes(promotions)
    started = [each for each in promotions if each.status.started]
    watched = {*settled_tags(promotions), *(started[-1].tags if started else ())} & deployed.keys()
    skip_to = named
    for candidate in reversed(candidates):
        if skip_to not in (None, candidate.name):
            continue
        settled = candidate.status.settled
        changed = sorted(name for name in watched if name not in settled or settled[name].name != deployed[name])
        if tags := {name: settled[name] for name in changed if name in settled}:
            return candidate, tags
        if named:
            raise Stalled("NothingToRollBack", f"the tags of Promotion {named} are deployed already")
        if changed:
            problem = f"{', '.join(changed)} had no tag here before; to take back others, name a Promotion with --to"
            raise Stalled("NothingToRollBack", problem)
        skip_to = candidate.spec.rollback_to or None
    wanted = f"Promotion {named} is not among its successes" if named else "it has no earlier success to go back to"
    raise Stalled("NothingToRollBack", f"{wanted}; see `kubebus pipeline history`")
