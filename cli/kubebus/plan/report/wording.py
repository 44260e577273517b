"""The phrases that the text and the Markdown share."""

import re

from kubebus.plan.result import Change, Failure, Image, Plan
from kubebus_engine.core.wording import counted

SIGNS = {"create": "+", "update": "~", "delete": "-"}
_SIDES = {"base": "before the change", "head": "after the change", "both": "before and after the change"}
# Control characters, line separators, marks that turn the text's direction, and halves of a character.
_UNSAFE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line that cannot steer a terminal, or hide a part of itself."""
    return _UNSAFE.sub(" ", str(text))


def sides(plan: Plan) -> str:
    return f"{plan.base[:8]} to {plan.head[:8] if plan.head else 'the working tree'}" if plan.base else ""


def place(change: Change) -> str:
    return f"{change.key} on {change.cluster}"


def lineage(change: Change) -> str:
    return " > ".join(map(str, (*change.via, change.owner)))


def image_move(image: Image) -> str:
    return f"{image.before} -> {image.after}" if image.before else f"{image.after} (new)"


def workloads(changes: list[Change]) -> str:
    return place(changes[0]) if len(changes) == 1 else counted(len(changes), "workload")


def when(plan: Plan, error: Failure) -> str:
    return f" ({_SIDES[error.side]})" if plan.base else ""


def hunks(change: Change) -> list[str]:
    """The lines of its diff, without the two that name the object."""
    return list(map(plain, change.diff.split("\n")[2:-1]))
