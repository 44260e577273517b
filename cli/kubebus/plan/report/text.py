"""A plan for a terminal: the summary, then a diff for each object. Colours are left out anywhere else."""

from collections.abc import Iterator

import typer

from kubebus.plan.report import wording
from kubebus.plan.report.wording import SIGNS, plain
from kubebus.plan.result import Plan, Risk

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "@": "cyan"}


def print_text(plan: Plan) -> None:
    typer.echo("\n".join([*_summary(plan), *_diffs(plan)]))


def _summary(plan: Plan) -> Iterator[str]:
    sides = wording.sides(plan)
    yield typer.style(f"Plan: {plan.headline()}", bold=True) + f" ({sides})" * bool(sides)
    for changes in plan.by_owner().values():
        yield f"\n{plain(wording.lineage(changes[0]))}"
        for change in changes:
            sign = SIGNS[change.action]
            yield f"  {typer.style(sign, fg=_COLOURS[sign])} {plain(wording.place(change))}"
    yield from _section(
        "Images", [plain(f"{wording.image_move(i)} in {wording.workloads(c)}") for i, c in plan.images().items()]
    )
    yield from _section(
        "Risks",
        [
            typer.style(f"{risk}:", fg="yellow" if risk is Risk.RESTART else "red")
            + plain(f" {wording.place(change)}: {change.risks[risk]}")
            for risk, change in plan.risks()
        ],
    )
    errors = (f"{each.owner or 'A file'}{wording.when(plan, each)}: {each.message}" for each in plan.errors)
    yield from _section("Errors", [typer.style(plain(each), fg="red") for each in errors])
    yield from _section("Notes", list(map(plain, plan.notes)))


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield "\n" + typer.style(title, bold=True)
        yield from (f"  {line}" for line in lines)


def _diffs(plan: Plan) -> Iterator[str]:
    for change in plan.in_order():
        if lines := wording.hunks(change):
            yield "\n" + typer.style(plain(f"{change.action} {wording.place(change)}"), bold=True)
            yield from (typer.style(line, fg=_COLOURS[line[0]]) if line[0] in _COLOURS else line for line in lines)
