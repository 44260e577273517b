"""The same facts as lines for a terminal. No line is wrapped or cut, so they can be searched and pasted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from rich.console import Console
from rich.text import Text

from kubebus.insight.explanation import Cause, Explanation, LastPass, Written
from kubebus.insight.overview import FAILING, WATCHER, Overview, RootState
from kubebus_runtime.messages import Change, now
from kubebus_runtime.outcome import State

Cell = str | tuple[str, str]  # text, or text and its style

_MOST_ROOTS = 20
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_COLOURS = {
    "green": ("ready", "Healthy"),
    "cyan": ("progressing", "Progressing"),
    "yellow": ("waiting", "absent", "Missing", "Unknown"),
    "red": ("stalled", "failed", "unreadable", "Degraded"),
    "magenta": ("paused", "Suspended"),
}
_ROUTINE_CAUSES = {
    "requested": "kubebus reconcile",
    "resync": "a resync, as it had no report from this version of the worker",
    "sweep": "the periodic sweep",
}


def show(lines: Iterable[Text]) -> None:
    Console(highlight=False, soft_wrap=True).print(Text("\n").join(lines))


def overview_lines(overview: Overview, *, every_root: bool) -> Iterator[Text]:
    watcher = overview.watcher
    standby = f" + {len(watcher.standby)} standby" if watcher.standby else ""
    rows: list[Sequence[Cell]] = [(WATCHER, _replicas(len(watcher.active), standby), *["-"] * 6)]
    for worker in overview.workers:
        failing = sum(worker.roots.get(state, 0) for state in FAILING)
        rows.append(
            (
                worker.name,
                _replicas(len(worker.replicas)),
                str(worker.queued),
                duration(worker.oldest_wait_seconds) if worker.queued else "-",
                str(worker.in_flight),
                str(sum(worker.roots.values())),
                (str(failing), "red" if failing else ""),
                str(worker.roots.get(State.PAUSED, 0)),
            )
        )
    yield from _table(rows, ("SERVICE", "REPLICAS", "QUEUED", "OLDEST WAIT", "IN FLIGHT", "ROOTS", "FAILING", "PAUSED"))
    if not watcher.active:
        yield _line(("No watcher is active, so changes go unnoticed.", "red"))
    if watcher.kinds:
        yield Text()
        yield from _table(
            [
                (each.kind, str(each.objects), (f"cannot be watched: {each.error}", "red") if each.error else "watched")
                for each in watcher.kinds
            ],
            ("KIND", "OBJECTS", "WATCH"),
        )
    if roots := [root for root in overview.roots if every_root or root.needs_attention]:
        shown = roots if every_root else roots[:_MOST_ROOTS]
        yield Text()
        yield from _table(
            [(str(root.object), root.worker, _coloured(root.state), root.reason, root.message) for root in shown],
            ("ROOT", "WORKER", "STATE", "REASON", "MESSAGE"),
        )
        if len(shown) < len(roots):
            yield _line(f"and {len(roots) - len(shown)} more; --all lists every root")


def explanation_lines(explanation: Explanation) -> Iterator[Text]:
    yield _line((str(explanation.object), "bold"), "" if explanation.exists else " does not exist")
    facts: list[Sequence[Cell]] = []
    for last in explanation.passes:
        facts += [("State:", (f"{last.state} ({last.reason})", _coloured(last.state)[1]))]
        facts += [("Message:", last.message)] if last.message else []
        facts += [("Last pass:", f"{_ago(last.finished_at)} by {last.worker}, id {last.pass_id}")]
        facts += [("Woken by:", f"{_cause(last.cause)}, {_ago(last.cause.seen_at)}")]
    yield from _table([*facts, *(("Next:", advice) for advice in explanation.advice)], indent="  ")
    for last in explanation.passes:
        yield from _section("Read", _reads(last))
        yield from _section("Wrote", [(str(each.object), _health(each), each.message) for each in last.wrote])
    wakes = [(str(each.object), each.worker, _coloured(each.state), each.how) for each in explanation.wakes]
    if wakes or not explanation.passes:
        yield from _section("A change to it wakes", wakes)


def state_line(root: RootState) -> Text:
    message = f": {root.message}" if root.message else ""
    return _line(f"{root.object} is ", _coloured(root.state), f" ({root.reason}){message}")


def change_line(change: Change) -> str:
    return _printable(f"{change.seen_at.astimezone():%H:%M:%S}  {change.type:<8}  {change.object}")


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def _reads(last: LastPass) -> list[Sequence[Cell]]:
    marks = {True: "", False: "absent", None: "unreadable"}
    return [
        *((kind, ("not served", "yellow")) for kind in last.missing_kinds),
        *((str(each.object), _coloured(marks[each.found])) for each in last.read),
        *((each.query, "" if each.members is None else f"{each.members} found") for each in last.listed),
    ]


def _health(written: Written) -> Cell:
    return _coloured(written.health or {True: "present", False: "Missing", None: "unreadable"}[written.exists])


def _cause(cause: Cause) -> str:
    if cause.type == "kind-served":
        return f"the arrival of the kind {cause.object.kind}"
    return _ROUTINE_CAUSES.get(cause.type, f"{cause.object} {cause.type}")


def _ago(moment: datetime) -> str:
    return f"{duration((now() - moment).total_seconds())} ago"


def _replicas(count: int, more: str = "") -> Cell:
    return f"{count}{more}", "" if count else "bold red"


def _coloured(word: str) -> tuple[str, str]:
    return word, next((colour for colour, words in _COLOURS.items() if word in words), "")


def _section(title: str, rows: Sequence[Sequence[Cell]]) -> Iterator[Text]:
    yield Text()
    yield _line((title, "bold"))
    yield from _table(rows or [[("nothing", "dim")]], indent="  ")


def _table(rows: Sequence[Sequence[Cell]], heading: Sequence[str] = (), indent: str = "") -> Iterator[Text]:
    rows = [[(title, "bold") for title in heading], *rows] if heading else rows
    cells = [[_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = Text(indent)
        for cell, width in zip(row, widths, strict=True):
            line.append_text(cell).append(" " * (width - len(cell) + 2))
        line.rstrip()
        yield line


def _line(*cells: Cell) -> Text:
    styled = [(cell, "") if isinstance(cell, str) else cell for cell in cells]
    return Text.assemble(*((_printable(text), style) for text, style in styled))


def _printable(text: str) -> str:
    """Text from the cluster must not steer the terminal."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\n\t" else f"\\x{ord(found[0]):02x}", text)
