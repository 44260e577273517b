"""Prints overviews and explanations for a terminal. No line is wrapped or cut, so each can be searched and pasted."""

from collections.abc import Sequence
from datetime import datetime

import typer

from kubebus.insight.application import ApplicationView
from kubebus.insight.explanation import Cause, Explanation, LastPass, Written
from kubebus.insight.overview import FAILING, WATCHER, Overview, RootState, WorkerState
from kubebus.output.display import coloured, one_line, print_table
from kubebus_runtime.api.outcome import State
from kubebus_runtime.bus.messages import Change, now

_MAX_ROOTS = 20
_ELSEWHERE = "in its destination cluster"
_ROUTINE_CAUSES = {
    "pushed": "a push to its repository",
    "requested": "kubebus reconcile",
    "resync": "a resync, for want of a current report",
    "sweep": "the periodic sweep",
}


def print_overview(overview: Overview, *, every_root: bool) -> None:
    watcher = overview.watcher
    standby = f" + {len(watcher.standby)} standby" if watcher.standby else ""
    print_table(
        ("SERVICE", "REPLICAS", "QUEUED", "OLDEST WAIT", "IN FLIGHT", "ROOTS", "FAILING", "PAUSED"),
        [(WATCHER, f"{len(watcher.active)}{standby}", *"-" * 6), *map(_worker_row, overview.workers)],
    )
    for name in [WATCHER] * (not watcher.active) + [each.name for each in overview.workers if not each.replicas]:
        typer.secho(one_line(f"No replica of {name} is active."), fg="red")
    for stream in overview.streams:
        if stream.shortfall:
            typer.secho(one_line(f"The NATS stream {stream.shortfall}."), fg="red")
    if watcher.kinds:
        print()
        print_table(
            ("KIND", "OBJECTS", "WATCH"),
            [
                (each.kind, each.objects, f"cannot be watched: {each.error}" if each.error else "watched")
                for each in watcher.kinds
            ],
        )
    polled = [(root.object, root.worker, root.unwatched) for root in overview.roots if root.unwatched]
    _print_roots(("POLLED ROOT", "WORKER", "ITS CLUSTER"), polled, every_root)
    roots = [root for root in overview.roots if every_root or root.needs_attention]
    rows = [(root.object, root.worker, root.state, root.reason, root.message) for root in roots]
    _print_roots(("ROOT", "WORKER", "STATE", "REASON", "MESSAGE"), rows, every_root)


def _print_roots(header: Sequence[str], rows: Sequence[Sequence[object]], every_root: bool) -> None:
    if shown := rows if every_root else rows[:_MAX_ROOTS]:
        print()
        print_table(header, shown)
    if len(shown) < len(rows):
        print(f"and {len(rows) - len(shown)} more; --all lists every root")


def print_explanation(explanation: Explanation) -> None:
    typer.secho(one_line(explanation.object) + ("" if explanation.exists else " does not exist"), bold=True)
    for last in explanation.passes:
        _fact("State", f"{coloured(one_line(last.state))} ({one_line(last.reason)})")
        _fact("Message", one_line(last.message))
        _fact("Last pass", one_line(f"{_ago(last.finished_at)} by {last.worker}, id {last.pass_id}"))
        _fact("Woken by", one_line(f"{_cause(last.cause)}, {_ago(last.cause.seen_at)}"))
    for advice in explanation.advice:
        _fact("Next", one_line(advice))
    if explanation.application:
        _print_application(explanation.application)
    for last in explanation.passes:
        _section("Read", _reads(last))
        elsewhere = [(each.object, "", _ELSEWHERE) for each in last.wrote_elsewhere]
        _section("Wrote", [*map(_written_row, last.wrote), *elsewhere])
        if last.not_written:
            _section("Not written in this pass", list(map(_written_row, last.not_written)))
    if explanation.wakes or not explanation.passes:
        _section(
            "A change to it wakes", [(each.object, each.worker, each.state, each.how) for each in explanation.wakes]
        )


def _print_application(application: ApplicationView) -> None:
    for source in application.sources:
        _fact("Source", one_line(f"{source.chart or source.path or '.'} in {source.repository} at {source.target}"))
    _fact("Cluster", one_line(application.cluster))
    _section("Objects", [(each.object, each.sync, each.health, each.message) for each in application.objects])
    if application.more_objects:
        print(f"  and {application.more_objects} more; `kubebus app get` lists them all")


def print_state(root: RootState) -> None:
    message = f": {root.message}" if root.message else ""
    print(one_line(f"{root.object} is {root.state} ({root.reason}){message}"))


def change_line(change: Change) -> str:
    return one_line(f"{change.seen_at.astimezone():%H:%M:%S}  {change.type:<8}  {change.object}")


def _worker_row(worker: WorkerState) -> Sequence[object]:
    return (
        worker.name,
        len(worker.replicas),
        worker.queued,
        _duration(worker.oldest_wait_seconds) if worker.queued else "-",
        worker.in_flight,
        sum(worker.roots.values()),
        sum(worker.roots.get(state, 0) for state in FAILING),
        worker.roots.get(State.PAUSED, 0),
    )


def _reads(last: LastPass) -> list[Sequence[object]]:
    marks = {True: "", False: "absent", None: "unreadable"}
    return [
        *((kind, "not served") for kind in last.missing_kinds),
        *((each.object, marks[each.found]) for each in last.read),
        *((each.query, "" if each.members is None else f"{each.members} found") for each in last.listed),
    ]


def _written_row(written: Written) -> Sequence[object]:
    presence = "deleted" if written.deleted else {True: "present", False: "Missing", None: "unreadable"}[written.exists]
    return written.object, written.health or presence, written.message


def _cause(cause: Cause) -> str:
    if cause.type == "kind-served":
        return f"the arrival of the kind {cause.object.kind}"
    place = f" {_ELSEWHERE}" if cause.elsewhere else ""
    return _ROUTINE_CAUSES.get(cause.type, f"{cause.object} {cause.type}{place}")


def _ago(moment: datetime) -> str:
    return f"{_duration((now() - moment).total_seconds())} ago"


def _duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def _fact(name: str, text: str) -> None:
    if text:
        typer.echo(f"  {name + ':':<12}{text}")


def _section(title: str, rows: Sequence[Sequence[object]]) -> None:
    rows = [(f"  {first}", *rest) for first, *rest in rows or [("nothing",)]]
    print()
    print_table((title, *[""] * (len(rows[0]) - 1)), rows)
