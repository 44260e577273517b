"""A plan as a pull request comment. Users' text is only ever inside code, where it is no markup and mentions nobody."""

import html
import re
from collections.abc import Iterable

from kubebus.plan.report import wording
from kubebus.plan.report.wording import plain
from kubebus.plan.result import Change, Plan, tally
from kubebus_engine.core.wording import counted

_LONGEST_SPAN = 1000
_NOTICE_BYTES = 250  # kept free, to say what was cut
_SUMMARY_SHARE = 0.2  # of the limit, for each list above the diffs


class _Page:
    def __init__(self, room: int) -> None:
        self.parts: list[str] = []
        self.cuts: list[str] = []
        self.room = room

    def take(self, text: str) -> bool:
        """Sets room aside for the text, if there is enough."""
        if fits := _size(text) <= self.room:
            self.room -= _size(text)
        return fits

    def add_list(self, title: str, noun: str, items: Iterable[str], share: int) -> None:
        lines = [f"- {item}\n" for item in items]
        for number, line in enumerate(lines):
            text = f"\n**{title}**\n\n" * (number == 0) + line
            if share < 0 or not self.take(text):
                self.cuts.append(counted(len(lines) - number, noun))
                return
            self.parts.append(text)
            share -= _size(text)


def as_markdown(plan: Plan, max_bytes: int, title: str = "") -> str:
    whole = _within(plan, 2**62, title)
    return whole if _size(whole) < max_bytes else _within(plan, max_bytes, title)


def _within(plan: Plan, max_bytes: int, title: str) -> str:
    sides, name = wording.sides(plan), f" {_code(title[:50])}" if title else ""
    heading = f"### kubebus plan{name}: {plan.headline()}\n" + f"\nFrom {sides}.\n" * bool(sides)
    page, share = _Page(max_bytes - _size(heading) - _NOTICE_BYTES), int(max_bytes * _SUMMARY_SHARE)
    errors = (f"{_code(e.owner or 'A file')}{wording.when(plan, e)}: {_code(e.message)}" for e in plan.errors)
    risks = (f"**{risk}** {_code(wording.place(each))}: {_code(each.risks[risk])}" for risk, each in plan.risks())
    images = (f"{_code(wording.image_move(i))} in {_code(wording.workloads(c))}" for i, c in plan.images().items())
    page.add_list("Errors", "error", errors, share)
    page.add_list("Risks", "risk", risks, share)
    page.add_list("Images", "image", images, share // 2)
    page.add_list("Notes", "note", map(_code, plan.notes), share // 2)
    _add_diffs(page, plan)
    advice = "Run `kubebus plan` for all of it."
    notice = f"\n**Cut** to stay under {max_bytes} bytes: {', '.join(page.cuts)}. {advice}\n" if page.cuts else ""
    return heading + "".join(page.parts) + notice


def _add_diffs(page: _Page, plan: Plan) -> None:
    """Each object's name comes before any diff. Then those with a risk get theirs, and the smallest first."""
    listed = {}
    for owner, changes in plan.by_owner().items():
        if page.take(_folded(changes, [_heading(each) + "\n" for each in changes])):
            listed[owner] = changes
    blocks = {id(each): _block(each) for changes in listed.values() for each in changes}
    waiting = sorted((each for changes in listed.values() for each in changes), key=lambda each: len(each.diff))
    shown = {id(each) for each in sorted(waiting, key=lambda each: not each.risks) if page.take(blocks[id(each)])}
    for changes in listed.values():
        page.parts.append(
            _folded(changes, [f"{_heading(each)}\n{blocks[id(each)] * (id(each) in shown)}" for each in changes])
        )
    if unlisted := len(plan.by_owner()) - len(listed):
        page.cuts.append(counted(unlisted, "root"))
    if missing := len(plan.changes) - len(shown):
        page.cuts.append(f"the diff of {counted(missing, 'object')}")


def _folded(changes: list[Change], entries: list[str]) -> str:
    # An HTML block lasts until an empty line, and Markdown is not read inside it.
    name = html.escape(plain(wording.lineage(changes[0]))[:_LONGEST_SPAN]).replace("`", "&#96;")
    return f"\n<details><summary><code>{name}</code>: {tally(changes)}</summary>\n{''.join(entries)}\n</details>\n"


def _heading(change: Change) -> str:
    return f"\n{change.action} {_code(wording.place(change))}"


def _block(change: Change) -> str:
    text = "\n".join(wording.hunks(change))
    fence = _longer_run(text, at_least=3)
    return f"{fence}diff\n{text}\n{fence}\n" if text else ""


def _code(text: object) -> str:
    line = plain(text)
    line = line if len(line) <= _LONGEST_SPAN else f"{line[:_LONGEST_SPAN]}..."
    return f"`{line.replace('`', chr(39)) or ' '}`"


def _longer_run(text: str, at_least: int) -> str:
    """More backticks than the text has in a row, so that nothing in it closes the fence."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _size(text: str) -> int:
    return len(text.encode())
